target_sources(latchbus PRIVATE
  claimed_slot.cpp
  receiver.cpp
  selector.cpp
  subscriber.cpp
  subscription.cpp)
latchbus_compile_apart(receiver.cpp subscriber.cpp)
