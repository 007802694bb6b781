// The type that the tests' iceoryx programs exchange. It needs more than iceoryx's usual alignment.
#pragma once

struct alignas(32) Radar {
  double range;
  double bearing;
};
