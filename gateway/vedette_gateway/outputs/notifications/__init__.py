"""Tells people, through Apprise, the difference between what is true now and what each was last told.

`cases` is what is true, and `ledger` what was told. `routing` says whom a case concerns, and `news` what one of them
lacks. `compose` makes letters of that, a `line` carries them, and the `notifier` joins it all.
"""
