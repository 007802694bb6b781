// The macros behind LATCHBUS_DESCRIBE. Nothing here is promised.
#pragma once

#define LATCHBUS_MEMBER(field)                                             \
  ::latchbus::detail::reflect::Member<#field, decltype(Described::field)>{ \
      offsetof(Described, field)},
#define LATCHBUS_ENUMERATOR_OF(name) \
  ::latchbus::detail::reflect::Named<Described>{#name, Described::name},

// Each rescan of the arguments expands one more field, and the nesting gives over 64 rescans.
#define LATCHBUS_EACH(macro, ...) LATCHBUS_RESCAN_64(LATCHBUS_EACH_STEP(macro, __VA_ARGS__))
#define LATCHBUS_EACH_STEP(macro, first, ...) \
  macro(first) __VA_OPT__(LATCHBUS_EACH_AGAIN LATCHBUS_PARENTHESES(macro, __VA_ARGS__))
#define LATCHBUS_EACH_AGAIN() LATCHBUS_EACH_STEP
#define LATCHBUS_PARENTHESES ()
#define LATCHBUS_RESCAN_64(...) \
  LATCHBUS_RESCAN_16(LATCHBUS_RESCAN_16(LATCHBUS_RESCAN_16(LATCHBUS_RESCAN_16(__VA_ARGS__))))
#define LATCHBUS_RESCAN_16(...) \
  LATCHBUS_RESCAN_4(LATCHBUS_RESCAN_4(LATCHBUS_RESCAN_4(LATCHBUS_RESCAN_4(__VA_ARGS__))))
#define LATCHBUS_RESCAN_4(...) \
  LATCHBUS_RESCAN(LATCHBUS_RESCAN(LATCHBUS_RESCAN(LATCHBUS_RESCAN(__VA_ARGS__))))
#define LATCHBUS_RESCAN(...) __VA_ARGS__
