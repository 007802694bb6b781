// Describes types in ROS 2's `.msg` language, for viewers. ROS allows few names, so `maxSpeed`
// becomes `max_speed`. The exact type goes with the channel, and only that is read back.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include <latchbus/schema.hpp>

#include "mcap/records.hpp"

namespace latchbus::tools::recording {

/// Gives each name once. A second `Pose` becomes `Pose2`.
class UniqueNames {
 public:
  std::string take(const std::string& wanted);

 private:
  std::set<std::string> taken_;
};

/// For a type of fixed size, or an array: what `CdrPlan` writes. Viewers know a type by its name
/// alone, so give every type of a recording the same `type_names`.
mcap::Schema ros_schema_of(const Schema& type, UniqueNames& type_names);

/// The line that parts a definition from that of a type that it uses.
std::string ros_separator(std::string_view type_name);

}  // namespace latchbus::tools::recording
