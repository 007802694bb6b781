// One queue's ring of terms: a writer that laps its subscriber or dies, and what is counted.
//
// Mirrors  Appender::choose_term, start_term, stage, publish,
//          renew_limit, finish_for_the_dead                   bus/src/channel/appender.hpp, .cpp
//          Verdicts, Progress::read, offered_before           bus/src/channel/progress.hpp
//          Push::plan, stage, attend, repair                  bus/src/publish/push.cpp
//          Inbox::enter, seek, find_frame, advance            bus/src/subscribe/inbox.cpp
//          Recovery                                           bus/src/subscribe/recovery.hpp
//          Receiver::take_next and all that it calls          bus/src/subscribe/receiver_steps.cpp
//
// Checks   Each update is whole, was committed, and has a higher number than its key's last. Once
//          all is quiet the subscriber has each key's last value, unless that was withheld, and
//          delivered plus missed is what was offered. Under back-pressure nothing is missed.
//
// Abstracts
// - Memory is sequentially consistent, so fences do not appear; see bias.pml.
// - Committing and reading a key are one step each; see key_commit.pml.
// - The subscriber has joined, and never parks; see doorbell.pml.
// - A term holds one frame and its jump. The ring never grows, as if the bus were full.
// - A message's time is its place among all commits, and so are its bytes.
// - The writer compares the depth after every publish, where the real one remembers a limit.
// - The repair's own channel is one frame. The repairer never dies, and nobody writes after it.
// - A round of recovery is never interrupted by frames.

#ifndef KEYS
#define KEYS 1
#endif
#ifndef PUBLISHES
#define PUBLISHES 3  // A batch is one.
#endif
#ifndef TERMS
#define TERMS 2  // With two, a subscriber that stays in one makes the writer lose frames.
#endif
#ifndef DEPTH
#define DEPTH 1
#endif
#ifndef BATCH
#define BATCH 1  // The longest run. There are none with a filter.
#endif
#ifndef FILTER
#define FILTER 0  // Whether a publisher-side filter may withhold any version.
#endif
#ifndef BACKPRESSURE
#define BACKPRESSURE 0
#endif
#ifndef CRASHES
#define CRASHES 1
#endif

#define WRITER 1
#define MORTALS 1
#include "crashes.pml"

#define NONE 255

// How many of a key's versions were withheld up to some one, and below that whether that one was.
#define withheld(count, includes_last) (2 * (count) + (includes_last))
#define count_in(word) ((word) / 2)
#define includes_last(word) ((word) % 2)

typedef Key {
  byte seq;
  byte time;
  byte verdict_seq;
  byte verdict;
  byte earlier_verdict;
  byte last_seq;  // The subscriber's, like the next.
  byte withheld_seen
};
Key keys[KEYS];

#ifdef WITHOUT_UNDOING_THE_VERDICT
#define verdict_of(k) keys[k].verdict
#else
#define verdict_of(k) \
  (keys[k].verdict_seq > keys[k].seq -> keys[k].earlier_verdict : keys[k].verdict)
#endif

typedef Term {
  byte first = NONE;
  byte end;
  byte mark = NONE;
  byte key;
  byte count;
  byte seq;
  byte time;
  byte bytes;
  byte verdict;
  byte jump_mark = NONE;
  byte jump_to
};
Term terms[TERMS];

// The queue.
byte newest = NONE;
byte count;
byte staged_count;

// The position.
byte taken;
byte hazard = NONE;
bool is_lapped;
bool is_told_of_loss;

byte locked_key = NONE;
byte repaired_key = NONE;  // Its last version has a frame in the repair's channel.
byte clock;

// These are for the checks alone.
byte offered;
byte delivered;
byte missed;

// The writer --------------------------------------------------------------------------------------

#ifdef WITHOUT_THE_HAZARD_POINTER
#define is_being_read(term) false
#else
#define is_being_read(term) (hazard == term)
#endif

// Leaves it in `term`, or NONE.
inline choose_term() {
  term = (newest == NONE -> 0 : (newest + 1) % TERMS);
  do
  :: term == newest -> term = NONE; break
  :: else ->
#ifndef WITHOUT_KEEPING_UNREAD_TERMS
     !BACKPRESSURE || terms[term].first == NONE || terms[term].end <= taken;
#endif
     terms[term].first = NONE;
     if
     :: atomic { is_being_read(term) -> term = (term + 1) % TERMS }
     :: else -> break
     fi
  od
}

inline start_term() {
  terms[term].mark = NONE;
  terms[term].first = count;
  if
  :: atomic {
       newest != NONE ->
       terms[newest].end = count;
       terms[newest].jump_to = term;
       terms[newest].jump_mark = count
     }
  :: else
  fi;
  newest = term
}

inline stage() {
  terms[term].bytes = clock + 1;
  atomic { terms[term].key = locked_key; terms[term].count = length }
  atomic {
    terms[term].verdict = keys[locked_key].verdict;
    terms[term].seq = keys[locked_key].seq + 1
  }
  terms[term].time = clock + 1;
  staged_count = count + length
}

inline commit() {
  atomic {
    clock = clock + length;
    keys[locked_key].seq = keys[locked_key].seq + length;
    keys[locked_key].time = clock;
    offered = offered + (is_withheld -> 0 : length)
  }
}

inline publish() {
  terms[newest].mark = count;
  count = count + terms[newest].count
}

inline judge() {
  atomic {
    keys[locked_key].earlier_verdict = keys[locked_key].verdict;
    keys[locked_key].verdict =
        withheld(count_in(keys[locked_key].verdict) + is_withheld, is_withheld);
    keys[locked_key].verdict_seq = keys[locked_key].seq + 1
  }
}

active proctype writer() {
  byte published, length, term;
  bool is_withheld;
  {
    do
    :: published < PUBLISHES ->
       atomic {
         published++;
         select (locked_key : 0 .. KEYS - 1);
         if
         :: length = 1
         :: BATCH > 1 -> length = BATCH
         :: FILTER -> length = 1; is_withheld = true
         fi
       }
       if
       :: is_withheld -> judge(); commit()
       :: else ->
          !BACKPRESSURE || count + length <= taken + DEPTH;
          choose_term();
          if
          :: term != NONE ->
             start_term();
#if FILTER
             judge();
#endif
             stage();
             commit();
             publish();
             if
             :: !BACKPRESSURE && !is_lapped && taken + DEPTH < count -> is_lapped = true
             :: else
             fi
          :: term == NONE && !BACKPRESSURE ->
#if FILTER
             judge();
#endif
             commit();
#ifndef WITHOUT_TELLING_OF_A_LOSS
             is_told_of_loss = true
#endif
          :: else  // Refused.
          fi
       fi;
       atomic { locked_key = NONE; length = 0; term = 0; is_withheld = false }
    :: else -> break
    od
  } unless {
    atomic {
      is_killed(WRITER) ->
      record_death(WRITER);
      published = 0; length = 0; term = 0; is_withheld = false
    }
  }
}

// A frame that is a lap old may still have the head of the key's last version.
#ifdef WITHOUT_NOTING_THE_STAGED_FRAME
#define is_staged_whole (terms[newest].mark != count - terms[newest].count)
#else
#define is_staged_whole (staged_count > count)
#endif

active proctype repairer() {
end_watching:
  gone[WRITER] && locked_key != NONE;
#ifndef WITHOUT_FINISHING_FOR_THE_DEAD
  if
  :: newest != NONE && is_staged_whole && terms[newest].key == locked_key &&
     terms[newest].seq + terms[newest].count - 1 == keys[locked_key].seq &&
     terms[newest].time + terms[newest].count - 1 == keys[locked_key].time ->
     publish()
  :: else
  fi;
#endif
#ifndef WITHOUT_PUSHING_IN_REPAIR
  repaired_key = (keys[locked_key].seq != 0 -> locked_key : NONE)
#endif
}

// Another channel's loss starts a recovery at any moment.
active [BACKPRESSURE] proctype bystander() {
  is_told_of_loss = true
}

// The subscriber ----------------------------------------------------------------------------------

#define is_at_frame (at != NONE && !is_at_jump && terms[at].mark == next_mark)
#define is_at_marked_jump (at != NONE && is_at_jump && terms[at].jump_mark == next_mark)

#ifdef WITHOUT_VALIDATING_THE_TERM
#define starts_at(number) true
#else
#define starts_at(number) (terms[best].first == number)
#endif

// Enters term `best`, or sets that to NONE.
inline enter(number) {
  hazard = best;
  atomic {
    if
    :: starts_at(number) -> at = best; is_at_jump = false; index = 0; next_mark = number
    :: else -> best = NONE
    fi
  }
}

#define is_nearer(first) (reached > wanted -> first < reached : first <= wanted && first > reached)

inline seek() {
  do
  :: atomic { best = NONE; reached = NONE; each = 0 }
     do
     :: atomic {
          each < TERMS ->
          if
          :: is_nearer(terms[each].first) -> best = each; reached = terms[each].first
          :: else
          fi;
          each++
        }
     :: else -> break
     od;
     if
     :: best != NONE -> enter(reached)
     :: else
     fi;
     if
     :: atomic {
          best != NONE && reached < wanted && is_at_frame && wanted - reached < terms[at].count ->
          index = wanted - reached;
          reached = wanted
        }
        break
     :: atomic {
          best != NONE && reached < wanted && is_at_frame && wanted - reached == terms[at].count ->
          is_at_jump = true;
          reached = wanted;
          next_mark = reached
        }
        break
     :: best != NONE && reached >= wanted -> break
     :: else
     fi
  od;
  atomic {
#ifndef WITHOUT_RECOVERING_WHAT_WAS_LAPPED
    is_requested = is_requested || reached != taken;
#endif
    taken = reached;
    best = 0; reached = 0; wanted = 0; each = 0
  }
}

// Leaves the time of the next frame in `front`, or NONE. That is the repair's if `is_late`.
inline earliest() {
  // Whoever sees the repair's frame sees all that came before it.
  is_late = repaired_key != NONE;
  do
  :: at == NONE && count != 0 -> seek()
  :: atomic { at != NONE && is_lapped -> wanted = (count > DEPTH -> count - DEPTH : 0) }
     if
     :: wanted > taken -> seek()
     :: else
     fi;
     atomic { is_lapped = false; wanted = 0 }
  :: atomic { !is_lapped && is_at_marked_jump -> best = terms[at].jump_to }
     enter(taken);
     if
     :: atomic { best == NONE -> wanted = taken }; seek()
     :: atomic { best != NONE -> best = 0 }
     fi
  :: atomic {
       (at == NONE -> count == 0 : !is_lapped && !is_at_marked_jump) ->
       front = (is_at_frame -> terms[at].time + index : NONE);
       is_late = is_late && keys[repaired_key].time < front;
       front = (is_late -> keys[repaired_key].time : front)
     }
     break
  od
}

#ifdef WITHOUT_DROPPING_REPEATS
#define is_new true
#else
#define is_new (seq > keys[key].last_seq)
#endif
#ifdef WITHOUT_DISCOUNTING_THE_WITHHELD
#define kept_back 0
#else
#define kept_back (count_in(verdict) - includes_last(verdict) - keys[key].withheld_seen)
#endif

inline conclude() {
  if
  :: is_new ->
     assert(seq > keys[key].last_seq && seq <= keys[key].seq);
     missed = missed + seq - keys[key].last_seq - 1 - kept_back;
     delivered = delivered + !includes_last(verdict);
     keys[key].last_seq = seq;
     keys[key].withheld_seen = count_in(verdict)
  :: else
  fi
}

inline read_key(which) {
  key = which;
  seq = keys[key].seq;
  time = keys[key].time;
  verdict = verdict_of(key)
}

inline forget_offer() {
  key = 0; seq = 0; time = 0; verdict = 0; front = 0; is_late = false
}

inline take_frame() {
  atomic {
    key = terms[at].key;
    seq = terms[at].seq + index;
    verdict = terms[at].verdict;
    time = terms[at].time
  }
  atomic {
    assert(!is_new || terms[at].bytes == time);
    conclude();
    taken++;
    index++;
    if
    :: index == terms[at].count -> is_at_jump = true; index = 0; next_mark = taken
    :: else
    fi;
    forget_offer()
  }
}

#ifdef WITHOUT_WAITING_FOR_THE_FRAME
#define is_frame_sure false
#else
#define is_frame_sure (BACKPRESSURE && !includes_last(verdict))
#endif

inline take_last_value() {
  atomic { round--; read_key(round) }
  if
  :: seq > keys[key].last_seq && !is_frame_sure ->
     earliest();
     atomic {
       if
#ifndef WITHOUT_TAKING_OLDER_FRAMES_FIRST
       :: front <= time -> deferred_until = (time > deferred_until -> time : deferred_until)
#endif
       :: else -> conclude()
       fi;
       forget_offer()
     }
  :: else -> atomic { forget_offer() }
  fi
}

#define is_round_due \
  (is_requested || is_told_of_loss || (deferred_until != 0 && front > deferred_until))

active proctype subscriber() {
  byte at = NONE;
  byte index, next_mark, front, best, reached, wanted, each;
  byte key, seq, time, verdict, round, deferred_until;
  bool is_at_jump, is_late, is_requested;
  do
  :: round != 0 -> take_last_value()
  :: else ->
     earliest();
     if
     :: atomic {
          is_round_due ->
          is_requested = false; is_told_of_loss = false; deferred_until = 0;
          round = KEYS;
          forget_offer()
        }
     :: atomic {
          !is_round_due && is_late ->
          read_key(repaired_key); conclude(); forget_offer();
          repaired_key = NONE
        }
     :: !is_round_due && !is_late && front != NONE -> take_frame()
     :: else ->
end_polling:
        is_at_frame || is_at_marked_jump || (at == NONE && count != 0) || is_told_of_loss ||
        repaired_key != NONE
     fi
  od
}

init {
  byte key;
  timeout ->
  atomic {
    for (key : 0 .. KEYS - 1) {
      assert(keys[key].last_seq == keys[key].seq || includes_last(verdict_of(key)))
    }
    assert(delivered + missed == offered);
    assert(!BACKPRESSURE || missed == 0)
  }
}
