"""Finds the red square in each of camera.cpp's frames, where they lie in the bus.

Start the two in either order. This ends when the camera does.
"""

import contextlib

import latchbus


def main() -> None:
    bus = latchbus.Bus.open("camera-example")
    # "latest" skips frames when this is slower than the camera, and never holds the camera up.
    with bus, bus.subscribe("camera/front", delivery="latest") as frames:
        for update in frames:
            frame = update.array()  # Of uint8, in the shape (480, 640, 3), with no copy.
            rows, columns = (frame[:, :, 0] > 128).nonzero()
            print(
                f"frame {update.seq}: square at ({columns.mean():.0f}, {rows.mean():.0f}),",
                f"{update.missed} skipped",
                flush=True,
            )


if __name__ == "__main__":
    with contextlib.suppress(latchbus.RemovedError, KeyboardInterrupt):
        main()
