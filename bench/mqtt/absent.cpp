// Stands in for rows.cpp in a build that has no latchbus-mqtt.
#include "mqtt/rows.hpp"

namespace bench {

void add_mqtt_rows(Rows& rows) {
  for (const char* name :
       {"mqtt/rate", "mqtt/stream", "mqtt/delay", "mqtt/publisher", "mqtt/resynchronise"}) {
    rows.add(name, []() -> Figures { throw Skipped("it needs libmosquitto-dev and mosquitto"); });
  }
}

}  // namespace bench
