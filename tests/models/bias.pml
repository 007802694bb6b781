// A writer that keeps its key's lock and leaves out the fence, against those who need its stores.
//
// Mirrors  FastPath::append, confirm_way                      bus/src/publish/fast_path.hpp
//          FastPath::follow_up, follow_up_biased              bus/src/publish/fast_path.cpp
//          free_from_bias                                     bus/src/publish/commit.cpp
//          Biases::grant, revoke, revoke_on, give_up, end     bus/src/channel/biases.cpp
//          FanOutChange::apply                                bus/src/subscribe/joining.cpp
//          Inbox::try_park                                    bus/src/subscribe/inbox.cpp
//
// Checks   A joiner is pushed every version after the one that it read. A sleeper is not left
//          parked with a frame unread. A rival that takes the lock is alone in the key, and sees
//          every commit.
//
// Abstracts
// - Memory is that of x86: the writer's plain stores wait in a buffer, and leave it in order. The
//   others store only by locked instructions, so they need none. Weaker processors do not appear.
// - A fence, a locked instruction and `membarrier` each wait for the writer's buffer to be empty.
// - The writer may earn a bias with any publish. There is one entry for biases.
// - The long way takes the same steps as the fast path does with no bias.
// - Nobody dies, and ringing is one step; see doorbell.pml.
// - A joiner that is refused `membarrier` waits for as long as it takes.

#ifndef PUBLISHES
#define PUBLISHES 3
#endif
#ifndef JOINER
#define JOINER 0
#endif
#ifndef SLEEPER
#define SLEEPER 0
#endif
#ifndef RIVAL
#define RIVAL 0  // Another writer, or a maintenance pass.
#endif

// The store buffer --------------------------------------------------------------------------------

// The words that the writer stores to plainly.
#define BUSY 0
#define LOCK 1
#define SEQ 2
#define MARK 3
byte memory[4];

// Room for every store, so that a full buffer never acts as a fence.
chan store_buffer = [5 * PUBLISHES] of { byte, byte };
#define store(word, value) store_buffer ! word, value
#define fence empty(store_buffer)

active proctype processor() {
  byte word, value;
end_drained:
  do
  :: atomic { store_buffer ? word, value; memory[word] = value; word = 0; value = 0 }
  od
}

// The bias ----------------------------------------------------------------------------------------

// Holders of the lock. Each bias has a number of its own, from FIRST_BIAS on.
#define THE_WRITER 1
#define THE_RIVAL 2
#define FIRST_BIAS 3

mtype = { in_force, revoking, revoked, parked, ringing, polled, parking };
byte bias_holder;
mtype bias_phase = revoked;
bool bias_in_use;

#define is_bias(holder, phase) (bias_holder == holder && bias_phase == phase)

inline end_bias() {
  atomic { bias_phase = revoked; bias_in_use = false }
}

// Leaves the answer in `is_safe`. It may be refused the barrier, or may not want to wait for one.
inline revoke(calls_barrier) {
  atomic {
    seen = bias_holder;
    bias_phase = (bias_phase == in_force -> revoking : bias_phase);
    is_safe = true
  }
  if
  :: is_bias(seen, revoking) ->
     if
     :: !calls_barrier || len(store_buffer) == 0 ->
        bias_phase = (is_bias(seen, revoking) -> revoked : bias_phase)
     :: is_safe = false
     fi
  :: else
  fi;
  seen = 0
}

// The writer --------------------------------------------------------------------------------------

bool has_joined;  // The key's fan-out.
bool attention;
mtype position = polled;

// These are for the checks alone.
byte commits;
byte pushed_to_joiner;  // A bit for each version.
bool is_writing;

inline attend() {
  if
  :: attention ->
     atomic { fence -> attention = false }
     position = (position == parked -> ringing : (position == parking -> polled : position))
  :: else
  fi
}

inline grant() {
  atomic {
    fence ->
    bias = FIRST_BIAS + commits;
    bias_holder = bias;
    bias_phase = in_force
  }
  bias_in_use = true;
  store(LOCK, bias);
#ifndef WITHOUT_FENCING_THE_GRANT
  fence
#endif
}

// With the lock, after a fence.
inline follow_up() {
  attend();
  if
  :: atomic { has_joined != knows_joiner -> pushed_to_joiner = pushed_to_joiner | 1 << commits }
  :: else
  fi;
  is_writing = false;
  if
  :: store(LOCK, 0)
  :: grant()
  fi
}

inline commit_and_mark() {
  atomic { is_writing = true; commits++; store(SEQ, commits) }
  atomic { store(MARK, commits); pushed_to_joiner = pushed_to_joiner | knows_joiner << commits }
}

#ifdef WITHOUT_LOOKING_AT_THE_BIAS_AGAIN
#define was_revoked_meanwhile false
#else
#define was_revoked_meanwhile (!is_bias(bias, in_force))
#endif

// One who joined just before the grant has revoked nothing. So a bias's first publish looks at the
// fan-out, and the repeated ones need not.
#ifdef WITHOUT_CONFIRMING_THE_FAN_OUT
#define is_way_confirmed true
#else
#define is_way_confirmed (bias != FIRST_BIAS + commits || has_joined == knows_joiner)
#endif

inline finish_biased() {
  if
  :: was_revoked_meanwhile || attention ->
     fence;
     if
     :: is_bias(bias, in_force) && has_joined == knows_joiner -> attend(); is_writing = false
     :: else ->
        atomic { fence -> assert(memory[LOCK] == bias); memory[LOCK] = THE_WRITER; bias = 0 }
        end_bias();
        follow_up()
     fi
  :: else -> is_writing = false
  fi
}

active proctype writer() {
  byte bias;
  bool knows_joiner;
  do
  :: commits < PUBLISHES && bias != 0 ->
     store(BUSY, 1);
     if
     :: is_bias(bias, in_force) && is_way_confirmed ->
        commit_and_mark();
        finish_biased();
        store(BUSY, 0)
     :: else ->
        store(BUSY, 0);
        atomic { fence -> bias_phase = revoked; bias = 0 }  // Biases::give_up
     fi
  :: commits < PUBLISHES && bias == 0 ->
     store(BUSY, 1);
     atomic { len(store_buffer) == 0 && memory[LOCK] != THE_RIVAL -> memory[LOCK] = THE_WRITER }
     end_bias();
     knows_joiner = has_joined;
     commit_and_mark();
#ifndef WITHOUT_FENCING_WITH_NO_BIAS
     fence;
#endif
     follow_up();
     store(BUSY, 0)
  :: else -> break
  od
}

// The others --------------------------------------------------------------------------------------

#ifdef WITHOUT_THE_BARRIER_TO_JOIN
#define JOIN_CALLS_BARRIER false
#else
#define JOIN_CALLS_BARRIER true
#endif
#ifdef WITHOUT_THE_BARRIER_TO_PARK
#define PARK_CALLS_BARRIER false
#else
#define PARK_CALLS_BARRIER true
#endif
#ifdef WITHOUT_THE_BARRIER_TO_LOCK
#define LOCK_CALLS_BARRIER false
#else
#define LOCK_CALLS_BARRIER true
#endif

byte read_by_joiner = PUBLISHES;

active [JOINER] proctype joiner() {
  byte seen, holder;
  bool is_safe;
  has_joined = true;
  holder = memory[LOCK];
  is_safe = holder < FIRST_BIAS || holder != bias_holder;
  do
  :: !is_safe -> revoke(JOIN_CALLS_BARRIER)
  :: else -> break
  od;
  read_by_joiner = memory[SEQ]
}

byte taken;

active [SLEEPER] proctype sleeper() {
  byte seen;
  bool is_safe;
  do
  :: atomic { taken != memory[MARK] -> taken = memory[MARK] }
  :: else ->
     if
     :: position != parking -> position = parking; attention = true
     :: else
     fi;
     if
     :: bias_in_use -> revoke(PARK_CALLS_BARRIER)
     :: else -> is_safe = true
     fi;
     if
     :: is_safe && taken == memory[MARK] ->
        if
        :: atomic { position == parking -> position = parked }
end_asleep:
           atomic { position == ringing -> position = polled }
        :: else
        fi
     :: else
     fi
  od
}

#ifdef WITHOUT_WAITING_WHILE_IT_IS_BUSY
#define is_busy false
#else
#define is_busy memory[BUSY]
#endif

active [RIVAL] proctype rival() {
  byte seen, holder;
  bool is_safe;
  atomic { memory[LOCK] != THE_WRITER -> holder = memory[LOCK] }
  if
  :: holder >= FIRST_BIAS -> revoke(LOCK_CALLS_BARRIER); is_safe = is_safe && !is_busy
  :: else -> is_safe = true
  fi;
  if
  :: atomic { is_safe && memory[LOCK] == holder -> memory[LOCK] = THE_RIVAL }
     end_bias();
     atomic { assert(!is_writing && memory[SEQ] == commits); memory[LOCK] = 0 }
  :: else
  fi
}

init {
  byte version;
  timeout ->
  atomic {
    assert(commits == PUBLISHES && (!SLEEPER || taken == commits));
    for (version : read_by_joiner + 1 .. commits) { assert(pushed_to_joiner >> version & 1) }
  }
}
