// All of latchbus. Start reading at bus.hpp.
#pragma once

#include <latchbus/bus.hpp>
#include <latchbus/topic.hpp>
