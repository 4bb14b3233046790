package devices

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gradbook/gradbook/compiler"
	"github.com/gradbook/gradbook/internal/progress"
	"github.com/gradbook/gradbook/internal/trial"
)

const (
	// beamWidth is how many of the fastest schedules the search may still go on from.
	beamWidth = 6
	// glance times a candidate: long enough for sleeping threads to join in.
	glance = 3 * time.Millisecond
	// The finalists are timed in turns, so that a passing load on the machine slows both.
	finalRounds, finalGlance = 5, 4 * time.Millisecond
	// margin is the share of the time that a winner must save. Less is within the noise of a shared machine.
	margin = 0.05
	// maxShareOfBudget bounds one run of a candidate, which cannot be stopped if it has only one task.
	maxShareOfBudget = 20
)

// SearchResult is what a Search found.
type SearchResult struct {
	// Program is the winner, which is now the kernel's Default.
	Program *compiler.Program
	// Before is the time of the Default that the search started from, and After that of the winner.
	Before, After time.Duration
	// Timed counts the candidates that ran. Rejected counts those of them whose values were off, mostly by the rounding
	// of a long sum in one accumulator.
	Timed, Rejected int
}

// String says what won, and how many candidates were tried.
func (r *SearchResult) String() string {
	counts := fmt.Sprintf("%d candidates timed, %d rejected for their values", r.Timed, r.Rejected)
	if r.After == r.Before {
		return fmt.Sprintf("nothing beat the default's %v; %s", r.Before, counts)
	}
	winner := "the template with other tiles"
	if opts := r.Program.Opts(); opts != nil {
		winner = fmt.Sprint(opts)
	}
	return fmt.Sprintf("%v → %v by %s; %s", r.Before, r.After, winner, counts)
}

// Search looks for a faster schedule of a kernel for at most about the budget, and remembers it as Use does.
// It is a beam search, first over the template's tile sizes and then over lists of Opts, in which each candidate must
// give the template's values on the schedule's inputs. An interrupt ends it with an error, and nothing remembered.
func Search(k *compiler.Kernel, budget time.Duration) (*SearchResult, error) {
	if budget < time.Millisecond {
		return nil, fmt.Errorf("a search cannot be done in %v; give it a budget such as 5*time.Second", budget)
	}
	p, err := defaultOf(k)
	if err != nil {
		return nil, err
	}
	b, current, err := newBench(p)
	if err != nil {
		return nil, err
	}
	defer b.close()
	if _, err := userOf(b.Setting); err != nil {
		return nil, err
	}
	s := &search{bench: b, start: time.Now(), budget: budget, seen: map[[sha256.Size]byte]bool{}}
	s.bar = progress.Steps("searching "+b.Name+", ms:", budget.Milliseconds())
	defer s.bar.Done()
	if err := s.run(current); err != nil {
		return nil, err
	}
	s.result.Program, err = k.Default()
	return &s.result, err
}

type search struct {
	*bench
	start  time.Time
	budget time.Duration
	bar    *progress.Bar
	shown  int64
	seen   map[[sha256.Size]byte]bool // the fingerprints of the code that was judged
	best   *candidate
	// perCycle is the template's time for each cycle of its estimate.
	perCycle float64
	result   SearchResult
}

type candidate struct {
	*trial.Trial
	// run is nil if the candidate cannot win, and only leads to others.
	run     func() error
	elapsed time.Duration
	visited bool
}

func (s *search) run(current *trial.Trial) error {
	template, err := s.Template()
	if err != nil {
		return err
	}
	plain, err := s.Plain()
	if err != nil {
		return err
	}
	if err := s.calibrate(template); err != nil {
		return err
	}
	holder := s.best
	tiles, lists := []*candidate{holder}, []*candidate{{Trial: plain, elapsed: math.MaxInt64}}
	if current.Choice != template.Choice {
		c, err := s.judge(current)
		if err != nil {
			return err
		}
		if lists = append(lists, c); c.run != nil {
			holder = c
		}
	}
	if err := s.beam(tiles, s.budget/4); err != nil {
		return err
	}
	if err := s.beam(lists, s.budget); err != nil {
		return err
	}
	winner, err := s.final(holder)
	if err != nil {
		return err
	}
	s.bar.Add(s.budget.Milliseconds() - s.shown)
	return remember(s.Setting, winner.Choice)
}

// calibrate takes the template's values, and its pace.
func (s *search) calibrate(template *trial.Trial) error {
	run, err := s.load(template)
	if err != nil {
		return err
	}
	if err := s.expect(run); err != nil {
		return err
	}
	s.best = &candidate{Trial: template, run: run}
	s.seen[fingerprint(template)] = true
	s.best.elapsed, err = s.time(run, glance)
	s.perCycle = float64(s.best.elapsed) / s.cycles(template)
	return err
}

// cycles estimates the work of the busiest thread.
func (s *search) cycles(t *trial.Trial) float64 {
	total := 1.0
	for _, step := range t.Plan.Kernels[0].Steps {
		total += float64(step.Cycles) / float64(min(step.Tasks, max(s.Target.Threads, s.Target.GPU.Units)))
	}
	return total
}

func fingerprint(t *trial.Trial) [sha256.Size]byte {
	return sha256.Sum256(append([]byte(t.Plan.Source), t.Plan.Code...))
}

// beam goes on from the fastest schedules that it has not gone on from yet, until none is left or time is up.
func (s *search) beam(beam []*candidate, until time.Duration) error {
	for {
		slices.SortStableFunc(beam, func(a, b *candidate) int { return cmp.Compare(a.elapsed, b.elapsed) })
		beam = slices.Delete(beam, min(len(beam), beamWidth), len(beam))
		i := slices.IndexFunc(beam, func(c *candidate) bool { return !c.visited })
		if i < 0 {
			return nil
		}
		beam[i].visited = true
		for next := range beam[i].Neighbours {
			if time.Since(s.start) >= until || s.ctx.Err() != nil {
				return context.Cause(s.ctx)
			}
			if !s.seen[fingerprint(next)] {
				c, err := s.judge(next)
				if err != nil {
					return err
				}
				beam = append(beam, c)
			}
		}
	}
}

// judge checks and times a schedule. One that would take too long to run only gets an estimate, behind all that ran.
func (s *search) judge(t *trial.Trial) (*candidate, error) {
	defer s.report()
	c := &candidate{Trial: t, elapsed: time.Duration(min(s.cycles(t)*s.perCycle, 1<<61))}
	s.seen[fingerprint(t)] = true
	if c.elapsed > max(s.budget/maxShareOfBudget, 2*s.best.elapsed) {
		c.elapsed += s.budget
		return c, nil
	}
	run, err := s.load(t)
	if err != nil {
		return nil, err
	}
	s.result.Timed++
	if s.compare(run) == nil {
		c.run = run
	} else {
		s.result.Rejected++
	}
	if c.elapsed, err = s.time(run, glance); c.run != nil && c.elapsed < s.best.elapsed {
		s.best = c
	}
	return c, err
}

func (s *search) report() {
	now := min(time.Since(s.start).Milliseconds(), s.budget.Milliseconds()-1)
	s.bar.Note(fmt.Sprintf("%d timed, best %v", s.result.Timed, s.best.elapsed))
	s.bar.Add(now - s.shown)
	s.shown = now
}

// final times the best candidate against the holder again, since the best of many timings is partly luck.
func (s *search) final(holder *candidate) (*candidate, error) {
	var times [2][]time.Duration
	for range finalRounds {
		for i, c := range []*candidate{holder, s.best} {
			elapsed, err := s.time(c.run, finalGlance)
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], elapsed)
		}
	}
	before, after := slices.Min(times[0]), slices.Min(times[1])
	if s.best == holder || float64(after) > (1-margin)*float64(before) {
		s.result.Before, s.result.After = before, before
		return holder, nil
	}
	s.result.Before, s.result.After = before, after
	return s.best, nil
}
