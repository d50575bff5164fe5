import threading

import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from tests.system_calls import new_port


class Usb:
    """Real ports that are listed as USB devices. All that is written to them is kept."""

    def __init__(self):
        self.ports, self.ends = [], []
        self.says, self.written = {}, {}  # by port

    def plug(self, ids, serial_number, location, announces=False):
        end = new_port()
        port = ListPortInfo(end.name, skip_link_detection=True)
        (port.vid, port.pid), port.serial_number, port.location = ids, serial_number, location
        self.ports.append(port)
        self.ends.append(end)
        if announces:
            self.says[end.name] = b"\xde"
        return port.device

    def written_to(self):
        return list(self.written)

    def serve(self, done):
        while not done.wait(0.01):
            for end in list(self.ends):
                if data := end.receive(0):
                    self.written[end.name] = self.written.get(end.name, b"") + data
                if end.name in self.says:
                    end.send(self.says[end.name])


@pytest.fixture
def usb(monkeypatch):
    bus, done = Usb(), threading.Event()
    monkeypatch.setattr(list_ports, "comports", lambda: list(bus.ports))
    thread = threading.Thread(target=bus.serve, args=(done,))
    thread.start()
    yield bus
    done.set()
    thread.join()
    for end in bus.ends:
        end.close()
