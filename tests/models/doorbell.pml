// Parking and ringing, merging channels, and sleeping and waking. Each writer has a channel to the
// one subscriber, and they all publish to one key.
//
// Mirrors  Appender::attend                                   bus/src/channel/appender.cpp
//          ring, Waker, Sleeper                               bus/src/channel/wake.hpp, .cpp
//          Push::finish_for                                   bus/src/publish/push.cpp
//          Inbox::merge, answer_doorbell, try_park, park_all  bus/src/subscribe/inbox.cpp
//          Waiter::sleep, poll                                bus/src/subscribe/waiter.hpp
//          clean_up_after_the_gone                            bus/src/maintenance/maintenance.cpp
//
// Checks   The versions arrive in order, with none skipped. Once all is quiet, which takes the
//          subscriber to be asleep, it has had them all.
//
// Abstracts
// - Memory is sequentially consistent, so fences do not appear; see bias.pml.
// - A queue never fills, and a commit and its mark are one step; see ring.pml.
// - A version's time is its number. Positions are parked only to sleep. No channel is freed.
// - The counts in `sleep` and `wakeups` never wrap, so a copy of one is a flag: is it still equal?
// - Only the reaper repairs, and it never dies; see key_commit.pml.

#ifndef WRITERS
#define WRITERS 1
#endif
#ifndef PUBLISHES
#define PUBLISHES 2  // By all writers together.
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

byte key_lock;
byte key_seq;

// A channel has its writer's number.
mtype = { parked, ringing, polled, parking };
mtype phase[WRITERS + 1] = parked;
bool attention[WRITERS + 1] = true;
byte next_ringing[WRITERS + 1];
byte unread[WRITERS + 1];  // A bit for each version that it has a frame for.

byte doorbell;  // The top of the stack.
bool must_search;
#define has_news (doorbell != 0 || must_search)

bool is_armed;
bool has_futex_moved;
bool is_in_futex;
bool has_token;
bool saw_this_sleep[REAPER + 1];
bool answered_this_sleep[REAPER + 1];

// The writers -------------------------------------------------------------------------------------

#define is_wake_needed (is_armed && !answered_this_sleep[self])

inline wake() {
  if
  :: atomic { is_armed -> saw_this_sleep[self] = true }
#if FIFO
     has_token = true;
#else
#ifndef WITHOUT_MOVING_THE_FUTEX
     has_futex_moved = true;
#endif
     is_in_futex = false;
#endif
     atomic { answered_this_sleep[self] = saw_this_sleep[self]; saw_this_sleep[self] = false }
  :: else
  fi
}

inline attend(channel) {
  if
  :: atomic { attention[channel] -> attention[channel] = false }
     if
     :: atomic { phase[channel] == parked -> phase[channel] = ringing }
        do
        :: next_ringing[channel] = doorbell;
           if
           :: atomic { next_ringing[channel] == doorbell -> doorbell = channel }; break
           :: else
           fi
        od;
        must_wake = is_wake_needed
#ifndef WITHOUT_CANCELLING_THE_PARKING
     :: atomic { phase[channel] == parking -> phase[channel] = polled }; must_wake = is_wake_needed
#endif
     :: else
     fi
  :: else
  fi
}

proctype writer(byte self) {
  bool must_wake;
  {
    do
    :: atomic { key_lock == 0 && key_seq < PUBLISHES -> key_lock = self }
       atomic { key_seq++; unread[self] = unread[self] | bit_of(key_seq) }
       attend(self);
       key_lock = 0;
       if
       :: atomic { must_wake -> must_wake = false }; wake()
       :: else
       fi
    :: break
    od
  } unless {
    atomic { is_killed(self) -> record_death(self); must_wake = false }
  }
}

active proctype reaper() {
  byte self = REAPER;
  byte dead;
  bool must_wake;
end_watching:
  do
  :: atomic { unburied != 0 -> unburied = 0 }
     if
     :: atomic { gone[key_lock] -> dead = key_lock }
#ifndef WITHOUT_ATTENDING_IN_REPAIR
        attention[dead] = true;
        attend(dead);
#endif
#ifndef WITHOUT_ASKING_FOR_A_SEARCH
        if
        :: unread[dead] != 0 && phase[dead] == ringing -> must_search = true
        :: else
        fi;
#endif
        atomic { key_lock = 0; dead = 0 }
     :: else
     fi;
#ifndef WITHOUT_WAKING_AFTER_A_DEATH
     must_wake = is_wake_needed;
#endif
     if
     :: atomic { must_wake -> must_wake = false }; wake()
     :: else
     fi
  od
}

// The subscriber ----------------------------------------------------------------------------------

byte last_seq;
byte active_set;  // A bit for each position that it polls.

#define is_active(channel) (active_set & bit_of(channel))
// The lowest bit, which orders frames as their times do.
#define front_of(channel) (unread[channel] & -unread[channel])

inline activate() {
  phase[each] = polled;
  active_set = active_set | bit_of(each)
}

inline answer_doorbell() {
  atomic { each = doorbell; is_searching = must_search; doorbell = 0; must_search = false }
  do
  :: atomic { each != 0 && !is_searching && phase[each] == ringing -> activate() }
     each = next_ringing[each]
  :: atomic { each != 0 && !is_searching && phase[each] != ringing -> is_searching = true }
  :: else -> break
  od;
  if
  :: is_searching ->
     for (each : 1 .. WRITERS) {
       if
       :: atomic { phase[each] == ringing -> activate() }
       :: else
       fi
     }
  :: else
  fi;
  atomic { each = 0; is_searching = false }
}

// Leaves the channel whose frame comes next in `chosen`.
inline merge() {
  do
  :: if
     :: has_news -> answer_doorbell()
     :: else
     fi;
     do
     :: atomic {
          each < WRITERS ->
          each++;
          if
          :: is_active(each) && unread[each] != 0 &&
             (best == 0 || front_of(each) < front_of(best)) -> best = each
          :: else
          fi
        }
     :: atomic { each == WRITERS -> each = 0 }; break
     od;
#ifdef WITHOUT_MERGING_AGAIN
     chosen = best;
#endif
     if
     :: atomic { best == chosen -> best = 0 }; break
     :: atomic { best != chosen -> chosen = best; best = 0 }
     fi
  od
}

#ifdef WITHOUT_LOOKING_AFTER_PARKING
#define is_still_empty true
#else
#define is_still_empty (unread[each] == 0)
#endif

inline try_park() {
  if
  :: phase[each] != parking ->
#ifdef WITHOUT_RAISING_THE_ATTENTION_LAST
     attention[each] = true;
     phase[each] = parking
#else
     phase[each] = parking;
     attention[each] = true
#endif
  :: else
  fi;
  if
  :: is_still_empty ->
     if
     :: atomic {
          phase[each] == parking ->
          phase[each] = parked;
          active_set = active_set & ~bit_of(each)
        }
     :: else
     fi
  :: else
  fi
}

inline park_all() {
  do
  :: atomic { each < WRITERS -> each++ }
     if
     :: is_active(each) && unread[each] == 0 -> try_park()
     :: else
     fi
  :: atomic { each == WRITERS -> each = 0 }; break
  od
}

inline announce(armed) {
  atomic {
    is_armed = armed;
    for (each : 1 .. REAPER) { saw_this_sleep[each] = false; answered_this_sleep[each] = false }
    each = 0
  }
}

// With a position still active it sleeps only for a moment, which is no sleep here.
#ifdef WITHOUT_LOOKING_AFTER_ARMING
#define may_sleep (active_set == 0)
#else
#define may_sleep (active_set == 0 && !has_news)
#endif

inline wait_on_fifo() {
#ifndef WITHOUT_DRAINING_FIRST
  has_token = false;
#endif
  announce(true);
  park_all();
  is_sleepy = may_sleep;
#ifdef WITHOUT_DRAINING_FIRST
  has_token = false;
#endif
end_in_poll:
  atomic { !is_sleepy || has_token -> has_token = true; is_sleepy = false }
}

inline wait_on_futex() {
  park_all();
  has_futex_moved = false;
  announce(true);
  if
  :: may_sleep ->
     is_in_futex = !has_futex_moved;
end_in_futex:
     !is_in_futex
  :: else
  fi;
  announce(false)
}

active proctype subscriber() {
  byte each, best, chosen;
  bool is_searching, is_sleepy;
  do
  :: merge();
     if
     :: atomic {
          chosen != 0 ->
          last_seq++;
          assert(front_of(chosen) == bit_of(last_seq));
          unread[chosen] = unread[chosen] & ~bit_of(last_seq);
          chosen = 0
        }
     :: else ->
#if FIFO
        wait_on_fifo()
#else
        wait_on_futex()
#endif
     fi
  od
}

init {
  byte number;
  atomic {
    for (number : 1 .. WRITERS) { run writer(number) }
  }
  timeout -> assert(last_seq == key_seq)
}
