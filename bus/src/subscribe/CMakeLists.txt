target_sources(latchbus PRIVATE
  claimed_slot.cpp
  inbox.cpp
  initial_snapshot.cpp
  receiver.cpp
  receiver_steps.cpp
  selector.cpp
  subscriber.cpp
  subscription.cpp)
latchbus_compile_apart(receiver.cpp subscriber.cpp)
