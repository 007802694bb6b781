// The hand-off from writers to one subscriber: lanes, the dirty set, sleeping and waking.
//
// Mirrors  commit, announce, repair_key                       bus/src/commit.cpp
//          FanOut::push, follow_up, catch_straggler, wake   bus/src/fan_out.hpp
//          LaneWriter, LaneReader, LaneMerger::earliest       bus/src/lane.hpp
//          Interests::mark_dirty, DirtyReader                 bus/src/interests.hpp
//          Receiver::take and all that it calls               bus/src/receiver.cpp
//          Receiver::sleep, poll, Sleeper, Waker              bus/src/waiting.cpp, wake.cpp
//          reap, clean_up_after_the_gone                      bus/src/housekeeping.cpp
//
// Checks   Each key's updates arrive whole and with rising numbers. None is skipped until a key has
//          been marked dirty. Once all is quiet, which takes the subscriber to be asleep, it has
//          had every key's last version.
//
// Abstracts
// - Memory is sequentially consistent, so fences do not appear.
// - Taking a key's lock, committing and reading a key are one step each; see key_commit.pml.
// - The clock stands still, which leaves only what `next_time` guarantees.
// - The subscriber has joined and its lanes exist. Quotas never refuse.
// - The dirty set has two levels and not three.
// - The counts in `sleep` and `wakeups` never wrap, so a copy of one is a flag: is it still equal?
// - The reaper never dies, and finds a dead writer's key without the note; see key_commit.pml.

#ifndef WRITERS
#define WRITERS 1
#endif
#ifndef KEYS
#define KEYS 1
#endif
#ifndef PUBLISHES
#define PUBLISHES 2  // By all writers together.
#endif
#ifndef DEPTH
#define DEPTH 1  // Of a lane. 0 is Delivery::latest.
#endif
#ifndef CRASHES
#define CRASHES 1
#endif
#ifndef FIFO
#define FIFO 0  // Whether the subscriber waits on fd() and not in next().
#endif

#define MORTALS WRITERS
#define REAPER (WRITERS + 1)
#include "crashes.pml"

byte key_lock[KEYS];
byte key_seq[KEYS];
byte key_time[KEYS];

typedef Entry { byte mark; byte key; byte seq; byte time }
#define ENTRIES (DEPTH > 0 -> DEPTH : 1)
typedef Lane { byte head; byte tail; bool inherited; Entry entries[DEPTH + 1] }
Lane lanes[WRITERS + 1];
byte last_time[WRITERS + 1];
#define entry_at(writer, position) lanes[writer].entries[(position) % ENTRIES]
#define front(writer) entry_at(writer, lanes[writer].head)
#define is_ready(writer) (front(writer).mark == lanes[writer].head + 1)

byte dirty_keys;
bool dirty_pages;

bool armed;           // The modes in `sleep` are not 0.
byte loaded_current;  // A bit for each waker whose copy of `sleep` is still equal to it.
byte answered;        // Likewise for `Waker::answered_`.
bool wakeups_moved;   // Since the subscriber read the futex.
bool in_futex;
bool token;           // The FIFO is readable.

byte last_seq[KEYS];  // Progress::last_seq

// What really happened, for the assertions alone.
byte begun;
bool conflated;

// Writers -----------------------------------------------------------------------------------------

#define back(writer) entry_at(writer, lanes[writer].tail)

inline take_over_lane() {
#ifndef WITHOUT_TAKING_OVER_THE_LANE
  if
  :: lanes[self].inherited && back(self).mark == lanes[self].tail + 1 -> lanes[self].tail++
  :: else
  fi;
#endif
  lanes[self].inherited = false
}

#define lane_has_room (lanes[self].tail - lanes[self].head < DEPTH)

inline push() {
#ifdef WITHOUT_MARKING_LAST
  back(self).mark = lanes[self].tail + 1;
#endif
  atomic { back(self).key = key; back(self).seq = key_seq[key]; back(self).time = key_time[key] }
  back(self).mark = lanes[self].tail + 1;
  lanes[self].tail++
}

inline mark_dirty() {
#ifdef WITHOUT_MARKING_BOTTOM_UP
  dirty_pages = true;
  atomic { dirty_keys = dirty_keys | bit_of(key); conflated = true }
#else
  atomic { dirty_keys = dirty_keys | bit_of(key); conflated = true }
  dirty_pages = true
#endif
}

#define wake_is_needed (armed && (answered & bit_of(self)) == 0)

inline wake() {
  atomic { must_wake = armed; loaded_current = loaded_current | bit_of(self) }
#ifdef WITHOUT_LEAVING_THE_FLAG_TO_THE_SLEEPER
  armed = false;
#endif
  if
  :: must_wake ->
#if FIFO
     token = true
#else
#ifndef WITHOUT_MOVING_THE_FUTEX
     wakeups_moved = true;
#endif
     in_futex = false
#endif
  :: else
  fi;
  atomic {
    answered = answered & ~bit_of(self) | loaded_current & bit_of(self);
    loaded_current = loaded_current & ~bit_of(self);
    must_wake = false
  }
}

inline unlock_and_wake() {
  if
  :: wake_is_needed -> key_lock[key] = 0; wake()
  :: else -> key_lock[key] = 0
  fi
}

#define has_dead_holder(key) (key_lock[key] != 0 && key_lock[key] != REAPER && gone[key_lock[key]])

inline repair_key() {
#ifndef WITHOUT_MARKING_IN_REPAIR
  mark_dirty();
#endif
  unlock_and_wake()
}

inline publish() {
  do
  :: atomic { key_lock[key] == 0 -> key_lock[key] = self }; break
  :: atomic { has_dead_holder(key) -> key_lock[key] = self }; repair_key()
  od;
  atomic {
    last_time[self] = (key_time[key] > last_time[self] -> key_time[key] : last_time[self]) + 1;
    key_time[key] = last_time[self];
    key_seq[key]++
  }
  atomic { take_over_lane() }
  // The first of the two tries in the code changes nothing if it fails, so one stands for both.
  if
  :: lane_has_room -> push()
  :: else -> mark_dirty()
  fi;
  unlock_and_wake()
}

active [WRITERS] proctype writer() {
  byte self = _pid;  // The killer is process 0.
  byte key;
  bool must_wake;
end_new:
  do
  :: {
end_idle:
       do
       :: atomic { begun < PUBLISHES -> begun++; select (key : 0 .. KEYS - 1) }
          publish()
       od
     } unless {
       atomic {
         is_killed(self) ->
         record_death(self);
         answered = answered & ~bit_of(self);
         loaded_current = loaded_current & ~bit_of(self);
         key = 0; must_wake = false
       }
     }
     // From here this is a new participant in the same writer slot.
     atomic {
       (unburied & bit_of(self)) == 0 ->
       gone[self] = false; lanes[self].inherited = true
     }
  od
}

active proctype reaper() {
  byte self = REAPER;
  byte key, dead;
  bool must_wake;
end_idle:
  do
  :: atomic { unburied != 0 -> dead = unburied }
     do
     :: key < KEYS ->
        if
        :: atomic { has_dead_holder(key) -> key_lock[key] = self }; repair_key()
        :: else
        fi;
        key++
     :: else -> break
     od;
#ifndef WITHOUT_WAKING_AFTER_A_DEATH
     if
     :: wake_is_needed -> wake()
     :: else
     fi;
#endif
     atomic { unburied = unburied & ~dead; dead = 0; key = 0 }
  od
}

// The subscriber ----------------------------------------------------------------------------------

inline deliver(delivered_key, delivered_seq) {
  assert(delivered_seq > last_seq[delivered_key] && delivered_seq <= key_seq[delivered_key]);
  assert(conflated || delivered_seq == last_seq[delivered_key] + 1);
  last_seq[delivered_key] = delivered_seq;
  took = true
}

inline note_pending() {
  pending_seq = key_seq[pending_key];
  pending_time = key_time[pending_key]
}

inline forget_pending() {
  pending_key = 0; pending_seq = 0; pending_time = 0; renewed = false
}

#define starts_a_round (pending_seq == 0 && taken_keys == 0 && dirty_pages)

inline choose_pending() {
  do
  :: atomic {
       pending_seq == 0 && taken_keys != 0 ->
       do
       :: (taken_keys & bit_of(pending_key)) == 0 -> pending_key++
       :: else -> break
       od;
       taken_keys = taken_keys & ~bit_of(pending_key);
       if
       :: key_seq[pending_key] > last_seq[pending_key] -> note_pending()
       :: else -> forget_pending()
       fi
     }
#ifdef WITHOUT_CLEARING_TOP_DOWN
  :: atomic { starts_a_round -> taken_keys = dirty_keys; dirty_keys = 0 }
     dirty_pages = false
#else
  :: atomic { starts_a_round -> dirty_pages = false }
     atomic { taken_keys = dirty_keys; dirty_keys = 0 }
#endif
  :: else -> break
  od
}

// Leaves in `chosen` the lane whose entry comes next, or 0.
inline earliest() {
  do
  :: atomic {
       lane < WRITERS ->
       lane++;
       if
       :: is_ready(lane) && (best == 0 || front(lane).time < front(best).time) -> best = lane
       :: else
       fi
     }
#ifdef WITHOUT_LOOKING_AGAIN
  :: atomic { lane == WRITERS -> chosen = best; lane = 0; best = 0 }; break
#else
  :: atomic { lane == WRITERS && best != chosen -> chosen = best; lane = 0; best = 0 }
  :: atomic { lane == WRITERS && best == chosen -> lane = 0; best = 0 }; break
#endif
  od
}

#ifdef WITHOUT_DROPPING_REPEATS
#define is_repeat(writer) false
#else
#define is_repeat(writer) (front(writer).seq <= last_seq[front(writer).key])
#endif

inline take_entry() {
  atomic {
    if
    :: !is_repeat(chosen) -> deliver(front(chosen).key, front(chosen).seq)
    :: else
    fi
  }
  atomic { lanes[chosen].head++; chosen = 0 }
}

inline take_pending() {
  atomic {
    if
    :: last_seq[pending_key] >= pending_seq -> forget_pending()
    :: else ->
       if
       :: key_seq[pending_key] != pending_seq && !renewed -> note_pending(); renewed = true
       :: else -> deliver(pending_key, key_seq[pending_key]); forget_pending()
       fi
    fi;
    chosen = 0
  }
}

// Leaves in `took` whether there was an update.
inline take() {
  do
  :: !took ->
     choose_pending();
     earliest();
     if
     :: pending_seq != 0 && (chosen == 0 || front(chosen).time > pending_time) -> take_pending()
     :: pending_seq == 0 && chosen == 0 -> break
     :: else -> take_entry()
     fi
  :: else -> break
  od
}

// Leaves the answer in `any`.
inline may_have_any() {
#ifdef WITHOUT_LOOKING_AFTER_ARMING
  skip
#else
  do
  :: atomic { lane < WRITERS -> lane++; any = any || is_ready(lane) }
  :: atomic {
       lane == WRITERS ->
       lane = 0;
       any = any || dirty_pages || taken_keys != 0 || pending_seq != 0
     }
     break
  od
#endif
}

inline announce_sleep(modes) {
  atomic { armed = modes; answered = 0; loaded_current = 0 }
}

inline rearm_fifo() {
#ifdef WITHOUT_DRAINING_FIRST
  announce_sleep(true);
  token = false
#else
  token = false;
  announce_sleep(true)
#endif
}

active proctype subscriber() {
  byte taken_keys, pending_key, pending_seq, pending_time, lane, best, chosen;
  bool renewed, took, any;
#if FIFO
  // A level-triggered event loop, which takes one update each time the descriptor is readable.
  do
  :: rearm_fifo();
     may_have_any();
     atomic { token = token || any; any = false }
end_asleep:
     do
     :: token ->
        take();
        if
        :: atomic { took -> took = false }
        :: else -> break
        fi
     od
  od
#else
  do
  :: take();
     if
     :: atomic { took -> took = false }
     :: else ->
        wakeups_moved = false;
        announce_sleep(true);
        may_have_any();
        atomic { in_futex = !any && !wakeups_moved; any = false }
end_asleep:
        !in_futex;
        announce_sleep(false)
     fi
  od
#endif
}

active proctype auditor() {
  byte key;
  timeout ->
  atomic {
    for (key : 0 .. KEYS - 1) { assert(last_seq[key] == key_seq[key]) }
    key = 0
  }
}
