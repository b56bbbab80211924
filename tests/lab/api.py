"""A model's API for the lab: api.py DIRECTORY ADDRESS.

Each request is a line of JSON in DIRECTORY/api.log, and its body is added to api.body. /v1/messages and /v1/responses
stream a short answer in the shapes of Anthropic and OpenAI. /held sends one event, and the next only once api.release
exists.
"""

import http.server
import json
import ssl
import sys
import time
from collections.abc import Iterator
from pathlib import Path

RUN = Path(sys.argv[1])
ANSWER = "pong from the lab"
Event = dict[str, object]


def messages() -> Iterator[Event]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "lab", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": ANSWER}}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def responses() -> Iterator[Event]:
    item = {"type": "message", "role": "assistant", "id": "msg_1", "content": [{"type": "output_text", "text": ANSWER}]}
    yield {"type": "response.created", "response": {"id": "resp_1"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "resp_1"}}


def held() -> Iterator[Event]:
    yield {"type": "first"}
    while not (RUN / "api.release").exists():
        time.sleep(0.05)
    yield {"type": "last"}


class Api(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        with open(RUN / "api.body", "ab") as bodies:
            bodies.write(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        headers = {name.lower(): ", ".join(self.headers.get_all(name, [])) for name in self.headers}
        with open(RUN / "api.log", "a") as log:
            print(json.dumps({"method": self.command, "path": self.path, "headers": headers}), file=log)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if self.command == "HEAD":
            return
        for event in {"/v1/responses": responses, "/held": held}.get(self.path, messages)():
            data = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_TRACE = do_POST

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(RUN / "tls.crt", RUN / "tls.key")
    server = http.server.ThreadingHTTPServer((sys.argv[2], 9443), Api)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    (RUN / "api.log").touch()
    server.serve_forever()


main()
