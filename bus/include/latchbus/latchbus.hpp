// All of latchbus. Start reading at bus.hpp.
#pragma once

#include <latchbus/bus.hpp>
#include <latchbus/conversion.hpp>
#include <latchbus/executor.hpp>
#include <latchbus/filter.hpp>
#include <latchbus/filter_index.hpp>
#include <latchbus/key_template.hpp>
#include <latchbus/topic.hpp>
#include <latchbus/update_view.hpp>
