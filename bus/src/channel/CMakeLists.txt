target_sources(latchbus PRIVATE
  publisher_filter.cpp
  queue.cpp
  quota.cpp
  subscriber_table.cpp
  validation.cpp
  wake.cpp
  writers.cpp)
