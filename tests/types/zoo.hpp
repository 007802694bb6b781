// Types of every shape that the description of a struct has to cope with.
#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <complex>
#include <cstdint>
#include <optional>
#include <variant>

#include <latchbus/describe.hpp>

namespace zoo {

struct Pose {
  double x, y, theta;
};

enum class Mode : std::uint8_t { idle, moving, fault = 200 };
enum Colour { red, green = 5 };  // With no fixed underlying type.
enum class Side : char { buy = 'B', sell = 'S' };
enum class Signal : std::int32_t { lost = -3, found = 1000, flag = 1 << 20 };
enum class Baud : std::uint32_t { slow = 9600, fast = 115'200 };
LATCHBUS_DESCRIBE_ENUM(Baud, slow, fast);

struct Enums {
  Mode mode;
  Colour colour;
  Side side;
  Signal signal;
  Baud baud;
};

struct Arrays {
  char names[3][8];
  std::array<std::array<std::int16_t, 3>, 2> grid;
  std::array<Pose, 2> path;
  float one[1];
};

struct Times {
  std::chrono::milliseconds timeout;
  std::chrono::duration<float, std::ratio<1, 30>> frames;
  std::chrono::sys_time<std::chrono::nanoseconds> stamp;
};

struct Gaps {
  char first;
  long double wide;
  std::array<Enums, 2> nested;
  char last;
};

template <class T, int N = 3, class Index = std::size_t>
struct Vec {
  T items[static_cast<std::size_t>(N)];
};

template <Mode, char, bool>
struct Tagged {
  unsigned long number;
};

inline namespace v2 {
struct Versioned {
  int number = 7;
  const bool größe = false;
};
}  // namespace v2

struct [[gnu::packed]] Packed {
  char kind;
  std::uint64_t order;
  std::uint16_t lots[2];
};

struct Nothing {};
struct Marker {};
struct WithEmptyParts : Marker {
  int number;
  [[no_unique_address]] Nothing nothing;
  struct {
    float x, y;
  } at;
};

class Price {
 public:
  explicit Price(std::int64_t cents) : cents_(cents) {}
  [[nodiscard]] std::int64_t cents() const { return cents_; }

 private:
  std::int64_t cents_;
};

struct WithNoDefault {
  int lots;
  Price price;
  std::optional<int> limit;
};

struct Wrapped {
  std::optional<double> limit;
  std::variant<int, double> either;
  std::complex<double> wave;
  std::bitset<70> bits;
  union {
    double real;
    std::int64_t whole;
  } number;
};

// The fields of these cannot be found.
struct WithBitField {
  std::uint64_t flag : 1;
  double level;
};
struct WithAnonymousUnion {
  int kind;
  union {
    double real;
    std::int64_t whole;
  };
};
struct Derived : Pose {
  double speed;
};
struct WithArrayAndNoDefault {
  char symbol[4];
  Price price;
};

struct HoldsThose {
  WithAnonymousUnion first;
  WithBitField second;
};

struct Listed : Pose {
  double speed;
};
LATCHBUS_DESCRIBE(Listed, x, y, theta, speed);

}  // namespace zoo
