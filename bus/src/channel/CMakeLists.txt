target_sources(latchbus PRIVATE
  announcer.cpp
  appender.cpp
  backlog.cpp
  biases.cpp
  fan_out.cpp
  outbox.cpp
  progress.cpp
  publisher_filter.cpp
  quota.cpp
  subscriber_table.cpp
  validation.cpp
  wake.cpp
  writers.cpp)
