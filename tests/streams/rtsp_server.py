"""Serves numbered pictures as H.264 on loopback: PORT PATTERN [PASSWORD].

It runs on the system's Python, which has GStreamer's bindings.
"""

import sys
from importlib import import_module

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
GLib, Gst, rtsp = (
    import_module(f"gi.repository.{name}") for name in ("GLib", "Gst", "GstRtspServer")
)

port, pattern, *passwords = sys.argv[1:]
Gst.init(None)
server = rtsp.RTSPServer(address="127.0.0.1", service=port)
factory = rtsp.RTSPMediaFactory()
factory.set_launch(
    f'multifilesrc location="{pattern}" loop=1 caps=image/png,framerate=30/1 ! pngdec '
    "! videoconvert ! video/x-raw,format=I420 "
    "! x264enc tune=zerolatency speed-preset=ultrafast key-int-max=15 "
    "! rtph264pay name=pay0 config-interval=1"
)
for password in passwords:
    auth, token = rtsp.RTSPAuth(), rtsp.RTSPToken()
    token.set_string("media.factory.role", "viewer")
    auth.add_basic(rtsp.RTSPAuth.make_basic("admin", password), token)
    server.set_auth(auth)
    rights = "viewer, media.factory.access=true, media.factory.construct=true"
    factory.add_role_from_structure(Gst.Structure.new_from_string(rights))
server.get_mount_points().add_factory("/live", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
