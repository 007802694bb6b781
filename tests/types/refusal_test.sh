#!/usr/bin/env bash
# refusal_test.sh COMPILER FLAGS...: each way to use a type stops the compiler, which names the field.
set -euo pipefail

if errors=$("$@" -fsyntax-only -xc++ - 2>&1 <<'SOURCE'
#include <span>
#include <string>
#include <string_view>
#include <latchbus/latchbus.hpp>
#define FIELD(name) field_##name
struct Published { int number; const char* FIELD(a); };
struct Inner { std::string_view FIELD(b); };
struct Read { Inner FIELD(c)[2]; };
struct Copied { std::string FIELD(d); };
struct Built { Built() {} std::span<int> FIELD(e); };
LATCHBUS_DESCRIBE(Built, FIELD(e));
struct Unchecked { void (*FIELD(f))(); };
void use(latchbus::Bus& bus, const latchbus::Value& value) {
  bus.publisher<Published>("key");
  (void)bus.reader<Read>("key");
  (void)value.as<Copied>();
  (void)value.view<Built>();
  (void)value.as_unchecked<Unchecked>();
}
SOURCE
); then
  echo 'It compiled.'
  exit 1
fi

# The macro keeps the names out of the lines of source that the compiler quotes.
for wanted in field_{a,b,c,d,e,f} 'this field cannot be published'; do
  [[ $errors == *"$wanted"* ]] || { printf '%s\nThe errors do not say: %s\n' "$errors" "$wanted"; exit 1; }
done
