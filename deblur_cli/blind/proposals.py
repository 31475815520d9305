"""Proposing blurs that agree with the map, and putting them in the order of their score."""

from dataclasses import dataclass, replace

from deblur_cli.analysis.picture import Analysis
from deblur_cli.analysis.tone import choose_tone
from deblur_cli.blind.candidate import Candidate, Kind
from deblur_cli.blind.local.search import FieldSearch
from deblur_cli.blind.scene import Scene
from deblur_cli.blind.score import Scorer
from deblur_cli.blind.uniform.refinement import finalists, refitted
from deblur_cli.blind.uniform.search import SHAPED_SIDE, search
from deblur_cli.core.data_terms import Terms
from deblur_cli.core.poses import PoseWeights
from deblur_cli.core.progress import Progress
from deblur_cli.core.srgb import Tone
from deblur_cli.networks.calibration import Features, predict
from deblur_cli.settings.blind import BlindSettings

# A smaller picture has too few cells to tell roll from shift.
SMALLEST_SIDE_FOR_POSES = 64
SMALLEST_SIDE_FOR_FIELD = 96
# The search for poses takes several times as long as all else. These only spare that time: where
# the kernel's zeros correlate this well, and where poses have lower log odds of beating it.
CONVINCING_ZEROS = 0.55
LEAST_POSE_LOG_ODDS = -2.2
# From this correlation all over the frame, not even a trial of local kernels is worth its time.
CERTAIN_ZEROS = 0.66
# Where the best kernel has lower log odds of improving the picture, more freedom seldom helps.
HOPELESS_LOG_ODDS = -1.5
# A rough field is refined only if it leads by this much.
LEAST_LEAD = 0.05
# About the critic's own error, in its gain.
CRITIC_TOLERANCE = 0.3
# Local kernels can fit whatever poses can, and the scene's own patterns besides. So they must
# beat poses by this share of what those gained.
POSES_HEAD_START = 0.5
# The score is taken at a reduced size, where it cannot see what a coarser kernel lacks.
COARSE_HANDICAP = 0.4
# A free kernel gains this much over a disk or a line by fitting the scene's own patterns.
SIMPLE_HEAD_START = 0.25
# The gap between the critic's mean and worst gain from which most simulated shots are harmed.
SUBJECT_SPLIT = 1.4


@dataclass
class Proposals:
    """Candidates in the tone of `scene`, best first."""

    scene: Scene
    scorer: Scorer
    candidates: list[Candidate]

    def in_tone(self, tone: Tone, settings: BlindSettings) -> tuple[Scene, Scorer]:
        """For later candidates, whose scores must compare with these."""
        if tone == self.scene.tone:
            return self.scene, self.scorer
        scene = Scene(self.scene.analysis, tone, settings.kernel_size)
        return scene, Scorer(scene, [c for c in self.candidates if c.kind == "kernel"])

    def favouring(self, kind: Kind, head_start: float) -> Proposals:
        """With the best candidate of this `kind` first, unless it trails by more."""
        bar = self.scorer.score(self.candidates[0]) - head_start
        near = [c for c in self.candidates if c.kind == kind and self.scorer.score(c) > bar][:1]
        return replace(self, candidates=near + [c for c in self.candidates if c not in near])

    @property
    def _highest(self) -> Candidate:
        """It stands for all: the first may be a simpler one that nearly ties with it."""
        return max(self.candidates, key=self.scorer.score)

    @property
    def score(self) -> float:
        return self.scorer.score(self._highest)

    @property
    def zeros(self) -> float:
        """The spectral-zero correlation."""
        return self.scorer.features(self._highest)["zeros"]

    @property
    def has_sharp_subject(self) -> bool:
        """The critic finds that the blur fits much of the picture, and wrecks the rest."""
        return self.scorer.features(self._highest)["split"] > SUBJECT_SPLIT

    @property
    def log_odds(self) -> float:
        """That the picture is improved."""
        return predict("improves", self.scorer.features(self._highest))


def propose_kernels(
    analysis: Analysis, tone: Tone | None, settings: BlindSettings, terms: Terms, progress: Progress
) -> Proposals:
    """With no `tone`, it is chosen on the way."""
    scene = Scene(analysis, "encoded", settings.kernel_size)
    in_light = Scene(analysis, "linear", settings.kernel_size) if tone != "encoded" else None
    # A field needs only a start, and chooses the tone itself.
    is_start = settings.motion == "local" and min(scene.shape) >= SMALLEST_SIDE_FOR_FIELD
    finest = FieldSearch.trial_level(scene) if is_start else 0
    rough, coarser = search(scene, in_light, settings, terms, progress, finest)
    if is_start:
        scene = in_light if in_light and tone else scene
        return Proposals(scene, Scorer(scene, rough), rough[:1])
    if in_light:
        trial = refitted(in_light, rough[0], settings, terms)
        kernels = [rough[0].at(0).kernel, trial.at(0).kernel]
        tone = tone or choose_tone(analysis, kernels)
        if tone == "linear":
            scene, rough[0] = in_light, trial
    candidates = finalists(scene, rough, settings, terms)
    scorer = Scorer(scene, [c for c in candidates if c.kind == "kernel"])
    ranked = scorer.ranked(candidates)
    ranked.sort(key=lambda c: -scorer.score(c) - SIMPLE_HEAD_START * (c.kind in ("disk", "line")))
    # Beside clipped lights, finer scales and refinement can lose a trail that had been found.
    fallback = [c.at(ranked[0].level) for c in coarser if c.side >= SHAPED_SIDE]
    if scorer.features(ranked[0])["zeros"] > CONVINCING_ZEROS:
        fallback = []
    bar = max(map(scorer.score, ranked)) + COARSE_HANDICAP
    better = [c for c in scorer.ranked(fallback) if scorer.score(c) > bar]
    return Proposals(scene, scorer, better[:1] + ranked)


def propose_poses(
    kernels: Proposals,
    tone: Tone | None,
    settings: BlindSettings,
    terms: Terms,
    progress: Progress,
) -> Proposals | None:
    """Camera poses, if they were asked for, may beat the best kernel, or are all that is left."""
    scene, scorer, best = kernels.scene, kernels.scorer, kernels.candidates[0]
    if settings.motion not in ("auto", "nonuniform") or min(scene.shape) < SMALLEST_SIDE_FOR_POSES:
        return None
    measured = scorer.features(best)
    is_last_hope = kernels.log_odds < 0 < min(measured["blurred"], measured["motion"])
    optional = settings.motion == "auto" and not is_last_hope
    if optional and (kernels.zeros > CONVINCING_ZEROS or kernels.log_odds < HOPELESS_LOG_ODDS):
        return None
    from deblur_cli.blind.poses.search import PoseSearch  # SciPy is slow to import

    trial = PoseSearch(scene, best, settings, terms).from_kernel()
    features = pose_features(measured, trial)
    if optional and predict("poses", features) < LEAST_POSE_LOG_ODDS:
        return None
    return poses_from_trial(kernels, trial, tone, settings, terms, progress)


def poses_from_trial(
    kernels: Proposals,
    trial: PoseWeights,
    tone: Tone | None,
    settings: BlindSettings,
    terms: Terms,
    progress: Progress,
) -> Proposals:
    """With no `tone` it is chosen again, since a kernel that does not fit says little about it."""
    from deblur_cli.blind.poses.search import PoseSearch

    scene, scorer, best = kernels.scene, kernels.scorer, kernels.candidates[0]
    analysis, poses = scene.analysis, PoseSearch(scene, best, settings, terms)
    rough = poses.from_trial(trial)
    found = poses.refined(rough, progress)
    tone = tone or choose_tone(analysis, [found.blur])
    if tone != scene.tone:
        scene, scorer = kernels.in_tone(tone, settings)
        poses = PoseSearch(scene, best, settings, terms)
        found = poses.refined(poses.settled(rough), progress)
    return Proposals(scene, scorer, [found])


def pose_features(of_kernel: Features, trial: PoseWeights) -> Features:
    """The best kernel's measurements, and how far a `trial`'s roll moves its corners."""
    return {**of_kernel, "trial_roll": Candidate(trial, 0).log_roll}


def field_wins(field: Proposals, kernels: Proposals, rival: Proposals) -> bool:
    """A field may have grown from the map, whose agreement then proves little: the critic must not
    object. And the further poses beat one kernel, the likelier it is that the camera rolled."""
    ours, theirs = (p.scorer.features(p.candidates[0])["gain"] for p in (field, rival))
    lead = max(LEAST_LEAD, POSES_HEAD_START * (rival.score - kernels.score))
    return field.score > rival.score + lead and ours > theirs - CRITIC_TOLERANCE


def propose_field(
    kernels: Proposals,
    rival: Proposals,
    tone: Tone | None,
    settings: BlindSettings,
    progress: Progress,
) -> Proposals | None:
    """Local kernels, if they were asked for, or while they look better than the best `rival`.

    As for one kernel, the search runs on the stored values until the tone is chosen.
    """
    best, analysis = kernels.candidates[0], kernels.scene.analysis
    is_hopeless = settings.motion == "auto" and rival.log_odds < HOPELESS_LOG_ODDS
    is_small = min(kernels.scene.shape) < SMALLEST_SIDE_FOR_FIELD
    is_uniform = settings.motion == "auto" and rival.zeros > CERTAIN_ZEROS
    if settings.motion not in ("auto", "local") or is_hopeless or is_small or is_uniform:
        return None
    trial = FieldSearch(kernels.scene, best).from_kernel()

    def trails(rough: Candidate, scorer: Scorer) -> bool:
        bar = scorer.score(rival.candidates[0].at(rough.level)) + LEAST_LEAD
        return settings.motion == "auto" and scorer.score(rough) < bar

    if rival.zeros > CONVINCING_ZEROS and trails(trial, Scorer(kernels.scene, [trial])):
        return None
    scene, scorer = kernels.in_tone(tone or "encoded", settings)
    search, coarse = FieldSearch(scene, best), Scorer(scene, [trial])
    found = search.improved(trial, trial.level, 1)
    if settings.motion == "auto" or kernels.zeros < CONVINCING_ZEROS:
        found = coarse.ranked([found, search.from_map()])[0]
    if trails(found, coarse):
        return None
    found = search.nearly_whole(found)
    blur = found.whole(scene.shape)
    if not tone and choose_tone(analysis, [blur]) == "linear":
        scene, scorer = kernels.in_tone("linear", settings)
        found = FieldSearch(scene, best).improved(found, found.level, 2)
    return Proposals(scene, scorer, [FieldSearch(scene, best).refined(found, progress)])
