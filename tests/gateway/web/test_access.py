"""Who may reach the page, and by what way: the login, proxies and HTTPS."""

import ssl
import time
import urllib.request

import pytest
from playwright.sync_api import expect

from harness.browser import SCREENS, call
from harness.gateway import Client, OpenBroker, RunningGateway, mistake, reading, wait_for
from harness.nginx import Nginx
from harness.pipeline import FakeClock
from vedette_gateway.settings.schema import Http
from vedette_gateway.web.login import Login, set_password
from vedette_gateway.web.server import page_certificate

PASSWORD = "Kühlschrank-2027"
BEARER = {"Authorization": f"Bearer {PASSWORD}".encode()}
PROXIES = {
    "root": ("/", "location / {{ proxy_pass {0}; proxy_set_header Host $http_host; }}"),
    "default Host": ("/", "location / {{ proxy_pass {0}; }}"),
    "sub-path": ("/cold/chain/", "location /cold/chain/ {{ proxy_pass {0}/; }}"),
}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("access")
    limit = '[[limits]]\nchannel = "temperature"\nabove = -15'
    with OpenBroker(folder) as broker, RunningGateway(folder, limit, broker.url) as running:
        running.run("password", input=f"{PASSWORD}\n")
        with Client(broker.port) as client:
            client.send("freezer", [reading(seq, temperature=-10) for seq in range(20)])
        wait_for(lambda: running.status()["incidents"] == 1)
        yield running


def log_in(page, password=PASSWORD):
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


@pytest.mark.parametrize(("proxy", "screen"), list(zip(PROXIES, ["desktop", "phone", "phone"], strict=True)))
def test_behind_nginx_the_login_leads_on_and_charts_and_buttons_work(gateway, visit, tmp_path, proxy, screen):
    path, location = PROXIES[proxy]
    with Nginx(tmp_path, location.format(gateway.address)) as nginx:
        page = visit(nginx.address + path, viewport=SCREENS[screen])
        page.goto("incidents/1")
        log_in(page)
        expect(page.locator("canvas")).to_be_visible()
        page.get_by_label("What was done").fill(f"Came by {proxy}")
        page.get_by_role("button", name="Acknowledge", exact=True).click()
        expect(page.locator("#story")).to_contain_text(f"Came by {proxy}")
        page.get_by_role("link", name="Nodes", exact=True).click()
        expect(page.locator(".card h3")).to_have_text("freezer")
        other_tab = page.context.new_page()
        other_tab.goto("models")
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Password")).to_be_visible()
        other_tab.evaluate("void refresh()")
        expect(other_tab.get_by_label("Password")).to_be_visible()
        page.go_back()
        expect(page.get_by_label("Password")).to_be_visible()
        assert "freezer" not in page.content()


def test_only_health_is_open_and_the_password_works_as_a_bearer_token(gateway):
    assert [call(gateway, path)[0] for path in ("/", "/api/nodes", "/metrics", "/healthz")] == [401, 401, 401, 200]
    assert call(gateway, "/api/nodes", **BEARER)[0] == 200


def test_a_program_with_an_old_password_is_logged_and_locks_nobody_out(gateway):
    assert {call(gateway, "/metrics", Authorization="Bearer the old one")[0] for _ in range(8)} == {401}
    assert call(gateway, "/api/nodes", **BEARER)[0] == 200
    assert "A wrong password for the page came from 127.0.0.1" in gateway.log


def test_other_hosts_and_writes_from_other_sites_are_refused(gateway):
    assert call(gateway, "/api/nodes", Host="rebound.example", **BEARER)[0] == 400
    for headers in ({"Origin": "http://other.example"}, {"Origin": "null"}, {"Sec_Fetch_Site": "cross-site"}):
        assert call(gateway, "/api/incidents/1/mute?hours=1", "POST", **headers, **BEARER)[0] == 403
    assert not call(gateway, "/api/incidents/1", **BEARER)[1]["muted_until"]


def test_guessing_closes_the_login_to_one_address_and_only_slows_a_shared_one(tmp_path):
    set_password(tmp_path, PASSWORD)
    clock = FakeClock()
    login = Login(tmp_path, clock)
    for address, wait in (("192.0.2.7", "15 minutes"), ("127.0.0.1", "a few seconds")):
        assert not any(login.check(f"{address} {guess}", address) for guess in range(5))
        with pytest.raises(Exception, match=wait):
            login.check(PASSWORD, address)
        assert login.check(PASSWORD, "192.0.2.8")
    clock.advance(4)
    assert login.check(PASSWORD, "127.0.0.1")


def test_a_new_password_ends_sessions_and_two_gateways_do_not_share_a_cookie(tmp_path):
    logins = []
    for name in ("one", "other"):
        (tmp_path / name).mkdir()
        set_password(tmp_path / name, PASSWORD)
        logins.append(Login(tmp_path / name, FakeClock()))
    assert logins[0].cookie_name != logins[1].cookie_name
    token = logins[0].open_session()
    assert logins[0].knows(token)
    set_password(tmp_path / "one", "another password")
    assert not logins[0].knows(token)


def test_beyond_loopback_it_has_https_with_its_own_lasting_certificate(tmp_path, broker):
    gateway = RunningGateway(tmp_path, broker=broker.url)
    keys, now_ms = gateway.state.keys, int(time.time() * 1000)
    assert page_certificate(Http(), keys, now_ms) is None
    assert page_certificate(Http(listen="0.0.0.0:8642", plain=True), keys, now_ms) is None
    own = page_certificate(Http(listen="0.0.0.0:8642"), keys, now_ms)
    trust = ssl.create_default_context(cafile=own)
    assert page_certificate(Http(listen="0.0.0.0:8642"), keys, now_ms + 1000) == own
    gateway.configure(f'[http]\ncert_file = "{own}"')  # to serve it on loopback
    with gateway, urllib.request.urlopen(f"https://127.0.0.1:{gateway.http_port}/api/nodes", context=trust) as answer:
        assert answer.read() == b"[]"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('listen = "0.0.0.0:0"', "vedette password"),
        ('key_file = "page.key"', "needs a `cert_file`"),
        ('cert_file = "page.pem"', "page.pem, which is not there"),
    ],
)
def test_settings_that_cannot_work_are_named(tmp_path, broker, settings, said):
    (tmp_path / "vedette.toml").write_text(f"[http]\n{settings}")
    assert said in mistake("gateway", "--state", tmp_path, "--broker", broker.url)
