package auto

// The method's tuned numbers. docs/auto.md has the equations that they go in.

// A recipe is the few choices in which the starts of a race differ. No one recipe suits all problems.
type recipe struct {
	Afresh bool    // it starts at rest, and not from the best policy so far
	Rate   float64 // of the primal step
	Noise  float64 // added to the actions at each step, in their units
	Steady float64 // the same, but drawn once for an episode
	// Each step loses this share of the adjoint: Fade at first, and LastFade in the end.
	Fade, LastFade float64
	Cap            float64 // on a lane's adjoint, in usual ones
	Through        float64 // the share of its slope that a jump in the dynamics gets
	LastWidth      float64 // of the smooth steps, in gauges
	Grown          float64 // the progress by which its episodes, short at first, reach the horizon
	Lingers        float64 // the more, the later in that time they grow
	Halts          bool    // an episode ends at its first forbidden event
	Hemmed         bool    // states outside its frame have run away, so the frame is not widened for them
	Saturates      bool    // a clipped action gets no slope that leads back inside
	// The multipliers' logarithms start at FirstPrice, and stay there until the progress is Free.
	FirstPrice, Free float64
}

// recipes are in the order in which a race takes them. Each is named by the obstacle that it is for.
var recipes = []recipe{
	// A switch between strategies, which only the few lanes with a large adjoint see.
	{Afresh: true, Rate: 0.01, Noise: 0.3, Steady: 0.4, Fade: 0.03, LastFade: 0.015, Cap: 60, Through: 1, LastWidth: 0.03, FirstPrice: -4, Free: 0.1},
	// None: the start is nearly right.
	gentle: {Rate: 0.002, Noise: 0.05, Cap: 5, Through: 1, LastWidth: 0.03, FirstPrice: -1},
	// A model that is nonsense past its limits.
	{Afresh: true, Rate: 0.005, Noise: 0.05, Fade: 0.03, Cap: 5, Through: 1, LastWidth: 0.03, Halts: true},
	// A plant that runs away before anything is learned.
	{Afresh: true, Rate: 0.005, Noise: 0.3, Cap: 5, LastWidth: 0.03, Grown: 0.25, Hemmed: true, FirstPrice: -2},
	// Actions that belong at their bounds, in a loop that turns chaotic unless they get there early.
	spare: {Afresh: true, Rate: 0.002, Noise: 0.6, Fade: 0.015, LastFade: 0.015, Cap: 5, LastWidth: 0.03, Saturates: true, FirstPrice: -6, Free: 0.2},
	// A budget that blocks the way to a good strategy.
	{Afresh: true, Rate: 0.01, Noise: 0.3, Fade: 0.04, LastFade: 0.015, Cap: 5, LastWidth: 0.03, FirstPrice: -5, Free: 0.15},
	// A manoeuvre that first makes things worse, and swings the actions from bound to bound.
	{Afresh: true, Rate: 0.002, Noise: 0.5, Cap: 5, LastWidth: 0.03, Saturates: true, FirstPrice: -2},
	// A good start whose exact derivative misleads, since the plant jumps or is chaotic.
	{Rate: 0.003, Noise: 0.05, Fade: 0.03, LastFade: 0.015, Cap: 10, LastWidth: 0.03, Halts: true},
}

const gentle, spare = 1, 4

// brief is for episodes of longHorizon steps or more, where they leave few updates.
var brief = recipe{Afresh: true, Rate: 0.003, Noise: 0.4, Fade: 0.02, LastFade: 0.02, Cap: 5, LastWidth: 0.1, Grown: 1, Lingers: 5, Saturates: true, FirstPrice: -2}

// variations are the field of a rematch. Two go on from the winner, shaken and with the exact derivative,
// and one of those with its budgets unpriced at first. Two start again, one with longer steps.
func (r recipe) variations() []recipe {
	shaken, hasty := r, r
	shaken.Afresh, shaken.Noise, shaken.Fade, shaken.LastFade = false, max(r.Noise, 0.15), 0, 0
	unpriced := shaken
	unpriced.FirstPrice, unpriced.Free = -3, 0.4
	shaken.Rate *= 2
	hasty.Rate, hasty.Grown = 3*r.Rate, min(2*r.Grown, 1)
	return []recipe{unpriced, hasty, shaken, r}
}

// The descent.
const (
	warmUp   = 30.0  // updates, over which the rate rises
	lastRate = 0.005 // of the recipe's
	// The action noise is gone by the progress noiseEnds, and the fade by sharpBy. Until then too, the
	// smooth steps narrow from firstWidth to the recipe's last.
	noiseEnds, sharpBy = 0.6, 0.8
	firstWidth         = 0.3
	averagePace        = 0.02
	gaugePace          = 0.02
	exposureWeight     = 0.1
	// stress is how hard practice pushes its draws outwards, once rare episodes have been seen to diverge.
	stress = 16.0
	// Episodes that grow start at this share of the horizon, and no shorter than fewestSteps.
	shortestShare, fewestSteps = 0.1, 4.0
	// A multiplier's logarithm moves by up to dualPace over a whole descent, within ±logPriceRange.
	dualPace, logPriceRange    = 60.0, 8.0
	excessPace, greatestExcess = 0.2, 30.0
)

// The usual size of the adjoint is measured in each of so many parts of an episode.
const episodeParts = 8

// The frame.
const (
	// The ridges are shares of a feature's variance.
	linearRidge, networkRidge = 1e-4, 0.1
	outgrown                  = 4.0
	learnersPrice             = 0.5
	// hiddenUnit and memoryUnit are the sizes of a step in a weight on a hidden unit, and in one that feeds the memory.
	hiddenUnit, memoryUnit = 2.0, 0.3
	slowestMemory          = 0.1 // the least share that a number of a new memory forgets at each step
)

const (
	mostWhitened = 400 // features; more are only scaled
	frameVisits  = 512
	// Visits are taken with this much noise on the actions: at rest, and under a policy.
	surveyNoise, probeNoise = 0.5, 0.1
	// widestRange is how many times the least noticed change an action's range may be, and still be its unit.
	// A range under looseBound always is.
	widestRange, looseBound = 1000, 100
	farOut                  = 20  // a visit this many ranges from the rest ran away
	runaway                 = 1e8 // units of a signal, in one episode
	crash                   = 10  // times the objective's worth in its spread, and times its resting size in one episode
	// blownUp is a size that no sound state reaches, and whose square float32 still holds.
	blownUp = 1e18
)

// A leg is a part of the race. After each, the worse half of the starts drop out.
type leg struct {
	share    float64 // of the race's effort
	progress float64 // at its end
	lanes    int     // of an update
}

var legs = []leg{{0.3, 0.25, 64}, {0.25, 0.5, 64}, {0.25, 0.8, 128}, {0.2, 1, 512}}

const (
	linearField, networkField = 4, 8
	// A field is cut until each start has fewestUpdates in a leg. A linear policy needs no more than mostLinearUpdates.
	fewestUpdates, fewestLinearUpdates, mostLinearUpdates = 200, 40, 400
	longHorizon                                           = 400
	iterationsInLeg                                       = 12
	judgingLanes                                          = 512
	// A rematch may take rematchLength times the updates. It, or an encore, may take rematchShare of the polish's effort.
	rematchLength, rematchShare = 4, 0.8
	// Between its winner and the first race's, a violation costs rematchPenalty times as much as in a race.
	rematchPenalty = 10
	// chancePenalty is what a chance's excess costs in a race, in units of the objective's worth.
	chancePenalty = 3
	// A policy within this share of a constraint's unit of its bound is near it.
	nearBound = 0.1
	// A network past its aim by this share of a constraint's unit runs its last leg again.
	encoreExcess = 0.03
	// Finalists that end further apart than this share of the objective's worth disagree.
	disagreement = 0.05
)

// The random search.
const (
	offspring, probeLanes = 32, 64
	// Its first steps range over these sizes, in action units.
	shortestProbe, longestProbe = 0.01, 30
	smoothShare                 = 0.1 // of the stand-ins in its ranks, which breaks ties on a plateau
	// A try ends when it has not gained this share for so many generations.
	exploreTolerance, staleGenerations = 0.003, 15
)

// The polish. Radii are in the frame, and tolerances are shares of the objective's worth.
const (
	firstRadius, leastRadius      = 0.1, 1e-5
	farthest                      = 3    // the longest step tried, in radii
	polishWidth                   = 0.03 // of the smooth steps
	leastStencil                  = 1e-3 // keeps differences above float32's rounding
	pricingRadius                 = 0.01 // within it, the models' curvature is too much rounding to give a multiplier
	pastSteps                     = 2    // among the directions: they bend the path along valleys
	surprise                      = 0.25 // the violation that a step may walk into, whatever it gains
	patience                      = 4    // iterations in a row that may gain nothing
	stepTolerance                 = 3e-5
	priceTolerance                = 0.05
	roundTolerance                = 5e-4
	iterationsInRound, mostRounds = 150, 8
	firstLanes                    = 256
	eventsSeen                    = 30 // of the rarest chance, on a round's episodes
	priceMemory                   = 5  // the iterations that a reported multiplier rests on
)

// The aim.
const (
	marginCost = 5e-4 // the share of the objective's worth that the margins should cost
	// leeway, in standard errors, covers the noise of both the aim and the certificate.
	leeway = 2.5
	// roundingMargin, a share of a constraint's unit, covers a change of backend or precision.
	roundingMargin           = 2e-5
	fewestEpisodes           = 1 << 14
	aimIterations, aimRounds = 3, 3
	// A constraint with no inside is backed away from until a sample this many times the certificate's keeps it.
	neverSample = 8
)

// riskShares split the certificate's risk among its tries.
var riskShares = []float64{0.7, 0.2, 0.1}

// The budget. Its shares are those of a linear policy's search, and of a network's after it.
var (
	linearShares  = shares{explore: 0.12, race: 0.18, polish: 0.35, aim: 0.35}
	ruggedShares  = shares{explore: 0.7, race: 0.12, polish: 0.15, aim: 0.03}
	networkShares = shares{race: 0.75, polish: 0.1, aim: 0.15}
)

const (
	// A network's default effort buys networkSteps steps of a gradient, within these bounds. 4e10 is about a second of a core.
	networkSteps                          = 3e8
	leastNetworkEffort, mostNetworkEffort = 1e12, 3e12
	// longestStretch is how many times its default effort a time limit may give a network.
	longestStretch = 64
	// A calibration, or a try of the certificate, takes at most this part of the aim's share.
	samplesInAim = 6
	// leastWrapUp is the effort that a search cut short may always spend on its certificate.
	leastWrapUp = 1e10
)
