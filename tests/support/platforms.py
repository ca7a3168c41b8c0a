"""Loopback servers that keep the documented contracts of Bluesky and Mastodon, errors and all."""

import base64
import json
import threading
import time
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TEXT = "what the post says"
PASSWORD = "abcd-efgh-secret"


class Server:
    """`script[name]` holds answers to give before the usual ones: (status, body, headers)."""

    def __init__(self):
        self.requests, self.script = [], defaultdict(list)
        platform = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                query = {k: v if k == "actors" else v[0] for k, v in parse_qs(url.query).items()}
                query |= json.loads(
                    self.rfile.read(int(self.headers["content-length"] or 0)) or "{}"
                )
                name = url.path.replace(".", "/").rpartition("/")[2]
                token = (self.headers["authorization"] or "").removeprefix("Bearer ")
                platform.requests.append((name, query, time.monotonic()))
                scripted = platform.script[name]
                answer = scripted.pop(0) if scripted else None
                status, body, headers = answer or platform.answer(name, query, token)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for header in ({"Content-Type": "application/json"} | headers).items():
                    self.send_header(*header)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *_: None  # a killed collector hangs up
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, name, query, token):
        return 404, {"error": "NotFound"}, {}

    def asked(self, name):
        return [query for asked, query, _ in self.requests if asked == name]


def did(name):
    return f"did:plc:{name}"


def profile(name):
    """`robot` is a bot and `star` is verified."""
    label = {"src": did(name), "uri": did(name), "val": "bot", "cts": "2026-01-01T00:00:00.000Z"}
    verified = {"verifications": [], "verifiedStatus": "valid", "trustedVerifierStatus": "none"}
    extras = {"robot": {"labels": [label]}, "star": {"verification": verified}}
    return {"did": did(name), "handle": f"{name}.test"} | extras.get(name, {})


def post_uri(number, author="a"):
    return f"at://{did(author)}/app.bsky.feed.post/{number}"


def entry(number, author="a", by=None):
    at = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(1_767_225_600 + number))
    record = {"$type": "app.bsky.feed.post", "text": TEXT, "createdAt": at}
    post = {"uri": post_uri(number, author), "cid": "bafy", "author": profile(author)}
    reason = {"$type": "app.bsky.feed.defs#reasonRepost", "by": profile(by), "indexedAt": at}
    return {"post": post | {"record": record, "indexedAt": at}} | ({"reason": reason} if by else {})


class Bluesky(Server):
    """Lists are newest first. An entry of None is one that is removed after the page is cut."""

    def __init__(self, elsewhere):
        super().__init__()
        self.timelines, self.follows, self.feeds = defaultdict(list), defaultdict(list), {}
        self.tokens, self.access_s, self._elsewhere = {}, 7200, elsewhere

    def answer(self, name, query, token):
        if name == "createSession":
            if query["password"] != PASSWORD:
                return 401, {"error": "AuthenticationRequired", "message": query["password"]}, {}
            return self._session(query["identifier"].removesuffix(".test"))
        viewer, scope = self.tokens.get(token, (None, None))
        if not viewer:
            return 400, {"error": "ExpiredToken", "message": "Token has expired"}, {}
        if (name == "refreshSession") != (scope == "refresh"):
            return 400, {"error": "InvalidToken", "message": "Bad token scope"}, {}
        if name == "refreshSession":
            return self._session(viewer)
        if name == "resolveHandle":
            return 200, {"did": did(query["handle"].removesuffix(".test"))}, {}
        if name == "getProfiles" and len(query["actors"]) <= 25:
            names = [actor.removeprefix("did:plc:") for actor in query["actors"]]
            return (
                200,
                {"profiles": [profile(n) | {"followersCount": 100 * len(n)} for n in names]},
                {},
            )
        if name == "getFollows":
            return self._page("follows", [*map(profile, self.follows[viewer])], query)
        if name == "getFeed" and query["feed"] not in self.feeds:
            return 400, {"error": "UnknownFeed", "message": "could not find feed"}, {}
        entries = self.feeds[query["feed"]] if name == "getFeed" else self.timelines[viewer]
        return self._page("feed", entries, query)

    def _page(self, key, entries, query):
        """A cursor counts from the oldest, so it holds while posts are added."""
        entries, limit = [*entries], int(query.get("limit", 50))
        assert 1 <= limit <= 100
        start = len(entries) - int(query.get("cursor", len(entries)))
        left = len(entries) - start - limit
        page = {key: [*filter(None, entries[start : start + limit])]}
        return 200, page | ({"cursor": str(left)} if left > 0 else {}), {}

    def _session(self, viewer):
        def token(scope, seconds):
            claims = {
                "sub": did(viewer),
                "exp": int(time.time()) + seconds,
                "jti": uuid.uuid4().hex,
            }
            parts = json.dumps({"alg": "HS256"}), json.dumps(claims), "signature"
            jwt = ".".join(base64.urlsafe_b64encode(p.encode()).decode().rstrip("=") for p in parts)
            self.tokens[jwt] = viewer, scope
            return jwt

        pds = {"id": "#atproto_pds", "type": "AtprotoPersonalDataServer"}
        document = {"id": did(viewer), "service": [pds | {"serviceEndpoint": self._elsewhere}]}
        tokens = {
            "accessJwt": token("access", self.access_s),
            "refreshJwt": token("refresh", 10**7),
        }
        return 200, profile(viewer) | tokens | {"didDoc": document}, {}


def account(acct):
    name = acct.partition("@")[0]
    return {"id": f"id{name}", "username": name, "acct": acct, "bot": name == "robot"} | {
        "url": f"https://web.home.test/@{acct}",
        "followers_count": 100 * len(name),
        "fields": [{"name": "site", "value": "", "verified_at": "2026-01-01T00:00:00Z"}]
        * (name == "star"),
    }


def status(number, author="a", by=None):
    post = {"id": str(number), "uri": f"https://home.test/{number}", "content": TEXT}
    post |= {"account": account(author), "reblog": None}
    boost = {"uri": f"https://home.test/{number}/activity", "account": account(by or "")}
    return post | boost | {"reblog": post | {"id": "1"}} if by else post


def token_of(viewer):
    return f"secret-token-{viewer}"


class Mastodon(Server):
    """Lists are newest first. Links name another host, as behind a misconfigured proxy."""

    def __init__(self, elsewhere):
        super().__init__()
        self.homes, self.follows = defaultdict(list), defaultdict(list)
        self._elsewhere = elsewhere

    def answer(self, name, query, token):
        if not token.startswith(token_of("")):
            return 401, {"error": f"The access token {token} is invalid"}, {}
        viewer = token.removeprefix(token_of(""))
        if name == "verify_credentials":
            return 200, account(viewer), {}
        if name == "home":
            limit = min(int(query.get("limit", 20)), 40)
            after = int(query.get("min_id", query.get("since_id", -1)))
            newer = [one for one in self.homes[viewer] if int(one["id"]) > after]
            page = newer[-limit:] if "min_id" in query else newer[:limit]
            return 200, page, self._link(page[-1]["id"]) if page else {}
        if name == "following":
            start, limit = int(query.get("max_id", 0)), min(int(query.get("limit", 40)), 80)
            page = [*map(account, self.follows[viewer][start : start + limit])]
            return 200, page, self._link(start + limit) if len(page) == limit else {}
        return 200, {"domain": "home.test", "version": "4.4.0"}, {}

    def _link(self, cursor):
        return {"Link": f'<{self._elsewhere}/api/v1/more?max_id={cursor}>; rel="next"'}
