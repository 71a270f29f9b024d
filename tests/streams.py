"""A stream that a test serves to itself, on loopback."""

import base64
import contextlib
import http.server
import io
import threading

from PIL import Image

LOGIN = "coach:s3cret"


@contextlib.contextmanager
def served(images, *, stall=False):
    """The URL, with its login, of a camera that sends these as motion JPEG. It then hangs up, or stalls."""
    over = threading.Event()

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.end_headers()
                return
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=next")
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                for image in images:
                    Image.fromarray(image).save(jpeg := io.BytesIO(), "jpeg", quality=95)
                    head = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.tell()
                    self.wfile.write(head + jpeg.getvalue() + b"\r\n")
            over.wait(30 if stall else 0)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://{LOGIN}@127.0.0.1:{server.server_port}/live?pwd=s3cret"
        finally:
            over.set()
            server.shutdown()
