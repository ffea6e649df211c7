"""Attacks on a LAN, and the ordinary events that look most like them. See `lan` for the form."""

import numpy as np

from harness.lan import (
    ALL,
    CLOUD,
    DISCOVER,
    LAPTOP,
    LOCK,
    MALLORY,
    OFFER,
    PRINTER,
    REQUEST,
    ROUTER,
    SPARE,
    SYN,
    Host,
    advertise,
    announce,
    ask,
    at_work,
    dhcp,
    dialogue,
    every,
    forged_clients,
    lease,
    reply,
    resolve,
    tcp,
    udp,
    vrrp,
)

FALSE_ROUTER = MALLORY.at(ROUTER.address)
FALSE_LAPTOP = MALLORY.at(LAPTOP.address)
FALSE_PRINTER = MALLORY.at(PRINTER.address)
NEW_ROUTER = SPARE.at(ROUTER.address)
LOOKS_AROUND = resolve(-1, MALLORY, LAPTOP) + resolve(-0.9, MALLORY, ROUTER)
AN_HOUR_OF_LEASES = lease(-3000, PRINTER) + at_work(-100, 100)
ADVERTISING = every(4, -99, 100, advertise(ROUTER))


def _guesses(port, period_s, turns, n=60):
    rng = np.random.default_rng(port)
    return [
        pair
        for number in range(n)
        for pair in dialogue(number * period_s, MALLORY, 40000 + number, PRINTER, port, turns(int(rng.integers(5, 14))))
    ]


def _ssh(*end):
    return [22, -41, 1200, -1080, 48, -500, 60, -44, 68, -52, *end]


def _polls(port, period_s, turns):
    return [pair for n in range(150) for pair in dialogue(n * period_s, LAPTOP, 40000 + n, PRINTER, port, turns(n))]


def _power_cut(is_served):
    timed = []
    for number, client in enumerate(forged_clients(200)):
        time = number / 50
        if is_served:
            timed += [*lease(time, client), (time + 1, ask(client, ROUTER))]
        else:
            timed += [(time + wait_s, dhcp(DISCOVER, client)) for wait_s in (0, 4, 12, 28)]
    return timed


def _repeater():
    """It gives its own hardware address to all behind it, and a phone walks to and fro."""
    timed = every(20, 0, 600, ask(SPARE, ROUTER))
    for number, client in enumerate(forged_clients(20)):
        timed += [
            *lease(number / 5, client, sender=SPARE),
            *at_work(number / 5 + 1, 60, SPARE.at(client.address), period_s=20),
        ]
    for number, start in enumerate(range(0, 600, 40)):
        phone = SPARE.at(LAPTOP.address) if number % 2 else LAPTOP
        timed += [
            (start, announce(phone)),
            (start + 1, ask(phone, ROUTER, to=ROUTER)),
            *at_work(start, start + 40, phone),
        ]
    return timed


def _sleep_proxy(mac, proxy, asker):
    stand_in = proxy.at(mac.address)
    timed = every(10, -50, 900, ask(proxy, asker))
    for start in (0, 300, 600):
        timed += every(2, start - 100, start, ask(mac, asker))
        timed += [(start + wait_s, announce(stand_in)) for wait_s in (0.5, 1.5, 3.5, 7.5, 15.5)]
        timed += [*resolve(start + 60, asker, stand_in), (start + 199, announce(mac))]
    return timed


def _fail_over(second, is_virtual=False):
    """As keepalived does it: five announcements at once, and five more 5 s later."""
    timed = every(10, -100, 200, ask(SPARE, PRINTER))
    for start, router in ((-100, ROUTER), (0, second), (100, ROUTER)):
        shown = Host("00:00:5e:00:01:07", ROUTER.address) if is_virtual else router
        timed += every(5, start, start + 6, *[announce(shown)] * 5) + at_work(start, start + 100, router=router)
    return timed


def _split_brain(usurper, is_member=True):
    """The backup misses the master's advertisements and takes over, until it hears them again."""
    master = ROUTER.at("192.168.7.3")
    timed = every(1, -100, 100, vrrp(master, ROUTER.address, 150)) + at_work(-100, 100)
    timed += every(10, -100, 100, ask(usurper, PRINTER)) + every(5, 0, 6, *[announce(usurper.at(ROUTER.address))] * 5)
    return timed + (every(1, 0, 7, vrrp(usurper, ROUTER.address)) if is_member else [])


def _handover(old, new, own):
    """The former holder stops, and the new one keeps saying so."""
    before = every(2, -100, 0, ask(old, LAPTOP if old == ROUTER else LAPTOP.six))
    return before + every(10, -100, 100, ask(own, PRINTER)) + every(2, 0, 60, announce(new))


ATTACKS = {
    "ARP: over a fail-over group's master, by no member": lambda: _split_brain(MALLORY, is_member=False),
    "ARP: replies to one victim, by a member of a fail-over group": lambda: (
        _split_brain(MALLORY) + every(2, 0, 60, reply(FALSE_ROUTER, LAPTOP))
    ),
    "DHCP: a second server that names a router, where the first names none": lambda: [
        *lease(-900, PRINTER, router=None, name_server=None),
        (-0.01, dhcp(OFFER, LOCK, ROUTER, router=None, name_server=None)),
        (0, dhcp(OFFER, LOCK, MALLORY, router=SPARE, name_server=SPARE)),
    ],
    "DHCP: the same, and the first that is ever heard": lambda: [
        (0, dhcp(OFFER, LOCK, MALLORY, router=SPARE, name_server=SPARE)),
        (0.01, dhcp(OFFER, LOCK, ROUTER, router=None, name_server=None)),
    ],
    "DHCP: a second server that names no router": lambda: [
        *lease(-900, PRINTER),
        *lease(-0.02, LOCK),
        (0, dhcp(OFFER, LOCK, MALLORY, router=None)),
    ],
    "ARP: replies to one victim": lambda: (
        at_work(-60, 60) + LOOKS_AROUND + every(2, 0, 60, reply(FALSE_ROUTER, LAPTOP))
    ),
    "ARP: both ways, with nothing known before": lambda: every(
        10, 0, 60, reply(FALSE_PRINTER, LAPTOP), reply(FALSE_LAPTOP, PRINTER)
    ),
    "ARP: from a silent machine": lambda: (
        resolve(-900, LAPTOP, PRINTER) + every(2, 0, 60, reply(FALSE_PRINTER, LAPTOP))
    ),
    "ARP: one reply": lambda: [*at_work(-60, 60), (0, reply(FALSE_ROUTER, LAPTOP))],
    "ARP: from ever new hardware": lambda: (
        resolve(-60, LAPTOP, ROUTER)
        + [
            (n / 10, reply(host.at(ROUTER.address), LAPTOP))
            for n, host in enumerate([*forged_clients(2), MALLORY, *forged_clients(99, seed=1)])
        ]
    ),
    "ARP: by requests": lambda: (
        at_work(-60, 60) + LOOKS_AROUND + every(10, 0, 60, ask(FALSE_ROUTER, LAPTOP, to=LAPTOP))
    ),
    "ARP: by broadcast, on a switch": lambda: [
        (-20, ask(ROUTER, LAPTOP)),
        *every(2, 0, 60, reply(FALSE_ROUTER, ALL.at("0.0.0.0"))),
    ],
    "ARP: announcing an active host": lambda: at_work(-60, 60, period_s=1) + every(2, 0, 60, announce(FALSE_LAPTOP)),
    "ARP: racing the router's answer": lambda: [*at_work(-45, 60), (0.001, reply(FALSE_ROUTER, LAPTOP))],
    "ARP: the victim's route turns": lambda: [
        *every(1, -9, 0, udp(LAPTOP, 50000, CLOUD, 443, b"")),
        (0, reply(FALSE_ROUTER, LAPTOP)),
        (2, udp(LAPTOP, 50000, MALLORY.at(CLOUD.address), 443, b"")),
    ],
    "ARP: restored afterwards": lambda: (
        at_work(-60, 60)
        + every(1, 0, 20, reply(FALSE_ROUTER, LAPTOP), reply(FALSE_LAPTOP, ROUTER))
        + every(1, 20, 25, reply(ROUTER, LAPTOP), reply(LAPTOP, ROUTER))
    ),
    "IPv6: advertisements to one victim": lambda: (
        resolve(-30, LAPTOP.six, PRINTER.six) + every(2, 0, 60, reply(MALLORY.at(PRINTER.six.address), LAPTOP.six))
    ),
    "IPv6: racing each answer": lambda: [
        *resolve(0, LAPTOP.six, PRINTER.six),
        (0.01, reply(MALLORY.at(PRINTER.six.address), LAPTOP.six)),
    ],
    "IPv6: the router's address, to all": lambda: (
        ADVERTISING + every(5, 0, 60, announce(MALLORY.at(ROUTER.six.address)))
    ),
    "Router: another network": lambda: ADVERTISING + every(5, 0, 60, advertise(MALLORY, "2001:db8:bad::")),
    "Router: the same network, preferred": lambda: ADVERTISING + every(5, 0, 60, advertise(MALLORY, preference=1)),
    "Router: a flood of them": lambda: (
        ADVERTISING
        + [
            (n / 100, advertise(host, f"2001:db8:{n + 2:x}::"))
            for n, host in enumerate([MALLORY, *forged_clients(300)])
        ]
    ),
    "DHCP: a second server, first to answer": lambda: [
        *lease(-0.01, LOCK, MALLORY, router=MALLORY),
        (0.5, dhcp(OFFER, LOCK, ROUTER)),
        *AN_HOUR_OF_LEASES,
    ],
    "DHCP: a second server, with its own DNS": lambda: [
        *lease(-0.02, LOCK),
        (0, dhcp(OFFER, LOCK, MALLORY, name_server=MALLORY)),
    ],
    "DHCP: a second server, by requests alone": lambda: [
        (-3000, dhcp(REQUEST, PRINTER, ROUTER)),
        (-2000, ask(LOCK, ROUTER)),
        (0, dhcp(REQUEST, LOCK.at("10.0.0.50"), MALLORY.at("10.0.0.1"))),
        (0.5, ask(MALLORY.at("10.0.0.1"), LOCK.at("10.0.0.50"))),
        (4, ask(ROUTER, LAPTOP)),
    ],
    "Starvation: forged senders": lambda: (
        AN_HOUR_OF_LEASES + [(n / 10, dhcp(DISCOVER, ghost)) for n, ghost in enumerate(forged_clients(200))]
    ),
    "Starvation: a flood": lambda: (
        AN_HOUR_OF_LEASES + [(n / 1000, dhcp(DISCOVER, ghost)) for n, ghost in enumerate(forged_clients(5000))]
    ),
    "Starvation: whole leases from forged senders": lambda: (
        AN_HOUR_OF_LEASES + [pair for n, ghost in enumerate(forged_clients(150)) for pair in lease(n / 10, ghost)]
    ),
    "Starvation: whole leases": lambda: (
        AN_HOUR_OF_LEASES
        + [pair for n, ghost in enumerate(forged_clients(100)) for pair in lease(n / 2, ghost, sender=MALLORY)]
    ),
    "Guessing: SSH, one at a time": lambda: _guesses(2200, 3.0, lambda size: _ssh(84, 2.5, -52), n=30),
    "Guessing: SSH, six tries a connection": lambda: _guesses(22022, 14.0, lambda size: _ssh(*[84, 2.2, -52] * 6), n=8),
    "Guessing: SSH, on its own port": lambda: _guesses(22, 0.2, lambda size: _ssh(84, -52), n=400),
    "Guessing: FTP, with no delay": lambda: _guesses(2121, 1.5, lambda size: [-20, 12, -34, 7 + size, -22]),
    "Guessing: Telnet": lambda: _guesses(9527, 4.0, lambda size: [-30, 7, -10, size, -2, 3.0, -26], n=20),
    "Guessing: HTTP": lambda: _guesses(8081, 0.1, lambda size: [140 + size, -420], n=200),
    "Worm: Telnet across the internet": lambda: (
        [(-5, ask(MALLORY, ROUTER))]
        + [(n / 2, tcp(MALLORY, 40000 + n, ROUTER.at(f"{20 + n % 70}.{n}.1.1"), 23, SYN)) for n in range(250)]
    ),
    "Guessing: MQTT": lambda: _guesses(1883, 0.1, lambda size: [30 + size, -4], n=200),
}

ORDINARY = {
    "a new lease": lambda: (
        at_work(-100, 0)
        + lease(30, LOCK.at(LAPTOP.address))
        + at_work(31, 100, LOCK.at(LAPTOP.address))
        + every(2, 31, 34, announce(LOCK.at(LAPTOP.address)))
    ),
    "a replaced router": lambda: (
        lease(-90, PRINTER)
        + at_work(-100, 0)
        + every(30, -100, 0, advertise(ROUTER))
        + every(1, 90, 93, announce(NEW_ROUTER))
        + lease(95, PRINTER, NEW_ROUTER)
        + at_work(95, 300, router=NEW_ROUTER)
        + every(30, 90, 300, advertise(NEW_ROUTER, "2001:db8:2::"))
    ),
    "a new router with another network": lambda: (
        lease(-90, PRINTER)
        + at_work(-100, 0)
        + lease(60, LAPTOP.at("10.0.0.9"), SPARE.at("10.0.0.1"), router=SPARE.at("10.0.0.1"))
        + at_work(61, 300, LAPTOP.at("10.0.0.9"), SPARE.at("10.0.0.1"))
    ),
    "fail-over and back": lambda: _fail_over(NEW_ROUTER),
    "fail-over with a virtual address": lambda: _fail_over(NEW_ROUTER, is_virtual=True),
    "fail-over while the master is still there": lambda: _split_brain(SPARE),
    "a handover that is announced again and again": lambda: _handover(ROUTER, NEW_ROUTER, SPARE),
    "the same in IPv6": lambda: _handover(ROUTER.six, SPARE.at(ROUTER.six.address), SPARE),
    "two networks on one mirror port": lambda: (
        AN_HOUR_OF_LEASES + lease(0, LOCK.at("10.0.0.9"), SPARE.at("10.0.0.1"), router=SPARE.at("10.0.0.1"))
    ),
    "a pair of IPv6 routers": lambda: ADVERTISING + every(4, -98, 100, advertise(SPARE, preference=-1)),
    "a Thread border router": lambda: ADVERTISING + every(9, 0, 100, advertise(PRINTER, "fd11::", lifetime_s=0)),
    "DHCP handed over to a name server": lambda: AN_HOUR_OF_LEASES + lease(0, LOCK, SPARE, name_server=SPARE),
    "a device that serves DHCP until it is set up": lambda: (
        lease(0, LAPTOP.at("10.0.0.9"), LOCK.at("10.0.0.1"), router=LOCK.at("10.0.0.1")) + lease(4, LOCK)
    ),
    "proxy ARP": lambda: (
        at_work(0, 100)
        + [pair for n in range(100) for pair in resolve(n, LAPTOP, ROUTER.at(f"192.168.7.{20 + n % 5}"))]
        + [(n + 0.001, reply(PRINTER, LAPTOP)) for n in range(0, 100, 5)]
    ),
    "an IPv6 proxy": lambda: [
        *resolve(0, LAPTOP.six, PRINTER.six),
        (0.01, reply(SPARE.at(PRINTER.six.address), LAPTOP.six, overrides=False)),
    ],
    "a host with two ports": lambda: [
        pair
        for n in range(0, 100, 5)
        for pair in (*resolve(n, LAPTOP, PRINTER), (n + 0.004, reply(SPARE.at(PRINTER.address), LAPTOP)))
    ],
    "bonded ports": lambda: (
        at_work(-50, 50, PRINTER) + every(2, 0, 50, reply(Host("00:25:b3:bb:00:21", PRINTER.address), LAPTOP))
    ),
    "a repeater": lambda: _repeater(),
    "a sleep proxy": lambda: _sleep_proxy(LAPTOP, PRINTER, ROUTER) + _sleep_proxy(LAPTOP.six, PRINTER.six, ROUTER.six),
    "a mirror port that shows each frame twice": lambda: 2 * (at_work(0, 100) + lease(5, LOCK) + ADVERTISING),
    "power returns": lambda: _power_cut(is_served=True),
    "power returns, but not to the server": lambda: _power_cut(is_served=False),
    "HTTP polling": lambda: _polls(8080, 0.5, lambda n: [120, -300 - n % 3]),
    "posting readings": lambda: _polls(8086, 1.0, lambda n: [200 + n % 7, -120]),
    "Modbus polling": lambda: _polls(502, 1.0, lambda n: [12, -29] * 4),
    "long polling over TLS": lambda: _polls(443, 3.0, lambda n: [517, -3900, 80, -60, 300, 2.0, -90]),
    "commands over SSH": lambda: _polls(2200, 2.0, lambda n: _ssh(400, -28, 112, -44, 120, -72, 36, -200)),
    "a node with a wrong password": lambda: _polls(1883, 0.3, lambda n: [44, -4]),
}

NOTICES = {
    "a pair of DHCP servers": lambda: AN_HOUR_OF_LEASES + lease(0, LOCK) + lease(0.001, LOCK.at("192.168.6.40"), SPARE),
}
