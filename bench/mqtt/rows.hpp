// The MQTT bridge, beside bare libmosquitto clients of the same Mosquitto on loopback.
#pragma once

#include "support/rows.hpp"

namespace bench {

void add_mqtt_rows(Rows& rows);

}  // namespace bench
