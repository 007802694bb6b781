"""A camera, which sees a red stripe on the wall move as the robot turns."""

import signal
import threading
import time

import latchbus


def camera(bus: latchbus.Bus, stop: threading.Event) -> None:
    with bus.publisher("sensors/camera", latchbus.tensor_schema(), exclusive=True) as out:
        while not stop.is_set():
            if pose := bus.get("sensors/imu"):
                column = round(80 + 40 * pose.as_()["heading"]) % 160
                with out.loan((120, 160, 3), "uint8") as frame:
                    frame.array()[...] = 32
                    frame.array()[:, column, 0] = 255
                    out.publish(frame)
            time.sleep(0.1)


def main() -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with latchbus.Bus.open("rover") as bus:
        camera(bus, stop)


if __name__ == "__main__":
    main()
