import numpy as np
import pytest
from scipy import stats

from racing import Mean, MeanRank
from racing.methods.screening.encoder import UnitCubeEncoder
from racing.methods.screening.mean_model import estimate_mean
from racing.methods.screening.model import BlockProperties, LazyModel, Observation
from racing.methods.screening.regression import BayesianRegression
from racing.methods.targets import BlockObservations, compute_rank_targets, compute_time_targets
from racing.space import Choice, Integer, Ordinal, Real, Space
from racing.space.sampling import RandomSampler

SPACE = Space(
    {
        "x": Real(0, 1),
        "rule": Choice(["a", "b", "c"]),
        "size": Integer(1, 9, when="rule == 'b'"),
        "level": Ordinal([1, 2, 4], when="size > 3 or x > 0.9"),
    }
)
BLOCK_COUNT = 5


def make_block_observations(blocks, losses, is_capped=None):
    is_capped = np.zeros(len(losses), bool) if is_capped is None else is_capped
    return BlockObservations(np.array(blocks), np.array(losses, float), is_capped)


def compute_scaled_loss(x, block):
    return 10.0**block * (1 + abs(x - 0.3))


def make_observations(count, compute_loss=compute_scaled_loss):
    rng = np.random.default_rng(0)
    observations = []
    for index, point in enumerate(RandomSampler(SPACE).sample_points(rng, count, ())):
        block = index % BLOCK_COUNT
        loss = compute_loss(point[0], block) * (1 + 0.03 * rng.normal())
        observations.append(Observation(index, point, block, loss, False))
    return observations


def make_lazy_model(observations, objective, failing_block=None):
    blocks = BlockProperties(np.ones(BLOCK_COUNT), np.arange(BLOCK_COUNT) == failing_block)
    return LazyModel(UnitCubeEncoder(SPACE), observations, objective, lambda: blocks)


def fit_model(*arguments):
    lazy_model = make_lazy_model(*arguments)
    lazy_model.schedule_update()
    return lazy_model.get_model()


def get_best_x(model):
    return model.vectors[model.means.argmin(), 0]


def test_regression_equals_exact_gaussian_process():
    rng = np.random.default_rng(0)
    features, targets, new = rng.normal(size=(30, 5)), rng.normal(size=30), rng.normal(size=(3, 5))
    groups, variances = np.array([0, 0, 1, 1, 1]), np.array([0.2, 3.0])
    regression = BayesianRegression(features[:12], groups, variances)
    regression.append_rows(features[12:20])
    regression.append_rows(features[20:])
    regression.factorize()
    regression.fit(targets)

    def compute_kernel(a, b):
        return a * variances[groups] @ b.T

    noisy_kernel = compute_kernel(features, features) + regression.noise * np.eye(30)
    gain = compute_kernel(new, features) @ np.linalg.inv(noisy_kernel)
    assert new @ regression.weights == pytest.approx(gain @ targets)
    covariance = compute_kernel(new, new) - gain @ compute_kernel(features, new)
    samples = new @ regression.sample_weights(rng, 50_000)
    assert np.cov(samples) == pytest.approx(covariance, abs=0.003)
    assert regression.compute_error(new[0]) ** 2 == pytest.approx(covariance[0, 0])


def test_regression_learns_noise_and_relevant_group():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 20))
    targets = features[:, :10].sum(axis=1) + 0.2 * rng.normal(size=500)
    regression = BayesianRegression(features, np.arange(20) // 10, np.array([0.1, 0.1]))
    regression.factorize()
    for _ in range(5):
        regression.update_variances(targets)
    assert regression.noise == pytest.approx(0.04, rel=0.2)
    assert regression.variances[0] > 50 * regression.variances[1]


def test_first_targets_are_normal_scores_of_ranks():
    losses = np.random.default_rng(0).exponential(size=200)
    expected = stats.norm.ppf((stats.rankdata(losses) - 0.375) / 200.25)
    targets = compute_rank_targets(make_block_observations([0] * 200, losses), np.zeros(200), 1)
    assert np.abs(targets - expected).mean() < 0.04


def test_rank_targets_depend_only_on_order_within_block():
    blocks, means = [0, 1] * 3, np.linspace(0, 1, 6)
    plain, scaled = (
        compute_rank_targets(make_block_observations(blocks, losses), means, 0.5)
        for losses in ([1, 3, 2, 2, 2, 1], [-5, 9e9, 0, 70, 0, 60])
    )
    assert plain.tolist() == scaled.tolist()
    assert plain[0] < plain[2] == plain[4]


def test_failures_rank_last_unless_whole_block_failed():
    runs = make_block_observations([0, 0, 0, 1, 1], [np.inf, 1, 2, np.inf, np.inf])
    targets = compute_rank_targets(runs, np.zeros(5), 1)
    assert runs.find_failures().tolist() == [True, False, False, False, False]
    assert targets[0] > targets[3] == targets[4]


def test_capped_times_are_lower_bounds():
    groups = np.arange(20_000) % 2
    times = np.random.default_rng(0).exponential(1 + 3 * groups)
    runs = make_block_observations([0] * len(times), np.minimum(times, 1), times > 1)
    targets = compute_time_targets(runs, None)
    for _ in range(30):
        means = np.bincount(groups, targets) / np.bincount(groups)
        targets = compute_time_targets(runs, means[groups])
    assert np.exp(means[1] - means[0]) == pytest.approx(4, rel=0.1)


def test_standardized_losses_equal_z_scores_within_blocks():
    rng = np.random.default_rng(0)
    blocks, table = rng.choice([0, 2, 5], 40), rng.lognormal(size=(40, 2))
    runs = make_block_observations(blocks, table[:, 0])
    (values, spreads), centered = runs.standardize_losses(), runs.center_columns(table)
    for is_member in (blocks == block for block in (0, 2, 5)):
        assert values[is_member] == pytest.approx(stats.zscore(table[is_member, 0]))
        assert spreads[is_member] == pytest.approx(table[is_member, 0].std())
        assert centered[is_member] == pytest.approx(table[is_member] - table[is_member].mean(0))


def test_snapped_vectors_equal_those_of_their_points():
    encoder, vectors = UnitCubeEncoder(SPACE), np.random.default_rng(0).random((200, 4))
    expected = encoder.encode_points([encoder.decode_vector(vector) for vector in vectors])
    assert encoder.snap_vectors(vectors) == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_deferred_model_equals_model_computed_at_every_step():
    finished = []
    eager, deferred = (make_lazy_model(finished, Mean()) for _ in range(2))
    for count, observation in enumerate(make_observations(100), 1):
        finished.append(observation)
        if count % 5 == 0:
            eager.schedule_update()
            eager.get_model()
            deferred.schedule_update()
    assert deferred.get_model().means.tolist() == eager.get_model().means.tolist()


def test_model_is_bounded_and_ignores_scales_of_agreeing_blocks():
    model = fit_model(make_observations(9000), Mean())
    assert (len(model.means), model.uses_mean_model) == (6000, False)
    assert get_best_x(model) == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize(("objective", "expected"), [(Mean(), 0), (MeanRank(), 1)])
def test_objective_decides_between_disagreeing_blocks(objective, expected):
    observations = make_observations(200, lambda x, block: 1 + (10 * x if block == 0 else -x / 2))
    assert get_best_x(fit_model(observations, objective)) == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize(("weight", "expected_sign"), [(1, 1), (0.1, -1)])
def test_mean_estimate_follows_weighted_mean_slope(weight, expected_sign):
    """The slopes are 10 in one block and -1 in four, so their weighted sum is 6 or -3."""
    x, blocks = np.random.default_rng(0).random(300), np.arange(300) % BLOCK_COUNT
    runs = make_block_observations(blocks, np.where(blocks == 0, 10 * x, -x))
    features, weights = np.c_[x, -x], np.where(blocks == 0, weight, 1.0)
    estimate = estimate_mean(features, np.array([0]), runs, weights)
    assert np.sign(estimate.weights @ [1, -1]) == expected_sign
    assert (estimate.gap > 1) == (expected_sign == 1)


def test_recurring_failures_on_one_block_penalize_their_region():
    observations = make_observations(200, lambda x, b: np.inf if b == 0 and x > 0.6 else 2 - x)
    assert 0.4 < get_best_x(fit_model(observations, Mean(), 0)) < 0.62
