"""Stand-ins on loopback for the services that the guide names. Each refuses what the real one is documented to."""

import base64
import email
import email.policy
import json
import socketserver
import ssl
import threading
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import parse_qs

from harness.influx import HttpStub
from vedette_gateway.broker.certificates import ensure_certificates


class Shown(NamedTuple):
    to: str
    text: str  # as its reader sees it, with the title
    priority: object = None


class Ntfy(HttpStub):
    def __init__(self):
        super().__init__(self._take)
        self.shown = []
        self.address = f"{self.url.replace('http', 'ntfy')}/cold-room?mode=private"

    def _take(self, handler, body):
        message = json.loads(body)
        if handler.path != "/" or len(message["message"].encode()) > 4096:
            return 400, b"{}"
        text = f"{message['title']}\n{message['message']}"
        self.shown.append(Shown(message["topic"], text, handler.headers["X-Priority"]))
        return 200, b"{}"


class _Markup(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.text, self.tags = "", set()
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, text):
        self.text += text


class Telegram(HttpStub):
    TOKEN = "123456789:bot-token"
    TAGS = frozenset({"b", "strong", "i", "em", "u", "s", "a", "code", "pre"})

    def __init__(self, monkeypatch):
        super().__init__(self._take)
        self.shown = []
        self.address = f"tgram://{self.TOKEN}/987654321"
        monkeypatch.setattr("apprise.plugins.telegram.NotifyTelegram.notify_url", f"{self.url}/bot")

    def _take(self, handler, body):
        message = json.loads(body)
        parsed = _Markup(message["text"])
        is_valid = message["parse_mode"] == "HTML" and parsed.tags <= self.TAGS and len(parsed.text) <= 4096
        if handler.path != f"/bot{self.TOKEN}/sendMessage" or not is_valid:
            return 400, b'{"ok": false, "description": "Bad Request"}'
        self.shown.append(Shown(str(message["chat_id"]), parsed.text))
        return 200, b'{"ok": true}'


class Pushover(HttpStub):
    def __init__(self, monkeypatch):
        super().__init__(self._take)
        self.shown = []
        self.address = f"pover://{'u' * 30}@{'a' * 30}"
        monkeypatch.setattr("apprise.plugins.pushover.NotifyPushover.notify_url", self.url)

    def _take(self, _, body):
        fields = {name: value for name, [value] in parse_qs(body.decode()).items()}
        self.shown.append(Shown(fields["user"], f"{fields['title']}\n{fields['message']}", int(fields["priority"])))
        return 200, b'{"status": 1}'


class Smtp(socketserver.ThreadingTCPServer):
    """It takes mail only after STARTTLS and a login. Its certificate is its own, so the address does not verify it."""

    daemon_threads = True

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _SmtpSession)
        ensure_certificates(folder)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "server.pem", folder / "server.key")
        self.shown = []
        place = f"127.0.0.1:{self.server_address[1]}"
        self.address = f"mailtos://me:app-password@{place}?from=me@example.org&to=owner@example.org&verify=no"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _SmtpSession(socketserver.BaseRequestHandler):
    def handle(self):
        is_secure = is_known = False
        self.lines = self.request.makefile("rb")
        self.say("220 ready")
        while line := self.lines.readline().decode().strip():
            verb, _, rest = line.partition(" ")
            match verb.upper():
                case "EHLO":
                    self.say("250-hello", "250 AUTH PLAIN" if is_secure else "250 STARTTLS")
                case "STARTTLS":
                    self.say("220 go on")
                    self.request = self.server.tls.wrap_socket(self.request, server_side=True)
                    self.lines, is_secure = self.request.makefile("rb"), True
                case "AUTH":
                    is_known = is_secure and base64.b64decode(rest.split()[1]).endswith(b"\0app-password")
                    self.say("235 welcome" if is_known else "535 no")
                case "QUIT":
                    self.say("221 bye")
                case "DATA" if is_known:
                    self.say("354 go on")
                    self.take(b"".join(line.removeprefix(b".") for line in iter(self.lines.readline, b".\r\n")))
                    self.say("250 taken")
                case _:
                    self.say("250 ok" if is_known else "530 log in first")

    def say(self, *lines):
        self.request.sendall("".join(f"{line}\r\n" for line in lines).encode())

    def take(self, content):
        mail = email.message_from_bytes(content, policy=email.policy.default)
        body = mail.get_body(("plain", "html"))
        text = body.get_content()
        text = _Markup(text).text if body.get_content_subtype() == "html" else text
        self.server.shown.append(Shown(mail["To"], f"{mail['Subject']}\n{text}".replace("\xa0", " ")))
