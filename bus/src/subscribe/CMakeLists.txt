target_sources(latchbus PRIVATE
  alarm.cpp
  claimed_slot.cpp
  inbox.cpp
  initial_snapshot.cpp
  joining.cpp
  liveliness.cpp
  node_watch.cpp
  receiver.cpp
  receiver_marks.cpp
  receiver_steps.cpp
  selector.cpp
  subscriber.cpp
  subscription.cpp
  waitable.cpp)
latchbus_compile_apart(receiver.cpp subscriber.cpp)
