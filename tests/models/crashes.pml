// Death, for every model. Participants are numbered from 1, and 0 is nobody.
//
// A mortal process wraps its whole body in `unless { is_killed(self) -> ... }`, so it can die
// before any of its steps. It then sets `gone`, which stands for `Participants::is_gone`.
//
// A stop needs nothing: the search already delays every process at every step for as long as the
// others can run. Neither does a death that nobody has noticed yet, which looks just like a stop.
//
// The including model defines MORTALS and CRASHES.

#if MORTALS > 5
#error The killer knows only five participants.
#endif

chan kill = [0] of { byte };
byte crashes_left = CRASHES;
bool gone[MORTALS + 1];

// A bit for each participant that is gone and not yet cleaned up after.
byte unburied;

#define bit_of(number) (1 << (number))
#define is_killed(participant) kill ? eval(participant)

inline record_death(participant) {
  crashes_left--;
  gone[participant] = true;
  unburied = unburied | bit_of(participant)
}

// It may give up, so that a further death cannot hide what an earlier one left undone.
active proctype killer() provided (crashes_left > 0) {
end_spent:
  do
  :: kill ! 1
  :: kill ! 2
  :: kill ! 3
  :: kill ! 4
  :: kill ! 5
  :: crashes_left = 0
  od
}
