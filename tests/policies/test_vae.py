import numpy as np
import pytest

import dobandit as db

jax = pytest.importorskip("jax", reason="needs the extra neural")


def raw_table(rng, z):
    return np.c_[z + 0.3 * rng.normal(size=len(z)), z + rng.normal(size=len(z)) > 0]


def test_transported_decoders_beat_a_cold_start():
    rng = np.random.default_rng(0)
    z = rng.normal(size=6_000)
    world = db.Pool(z, raw_table(rng, z)).world("high-to-low")
    policies = ["vae-transport", db.VAETransport("nothing"), db.VAETransport(act_on="means")]
    ours, cold, on_means = db.simulate(world, policies, runs=1, workers=1).summary()["regret"]
    assert on_means < ours / 2 < cold / 2


def test_corollary_3_5_only_the_decoders_need_no_adapting():
    """In the target, the gradient for p(w | z) is zero given the true z, and not through the source's encoder."""
    from dobandit.models.neural import vae

    rng = np.random.default_rng(0)
    shape, own = (shape := vae.Shape((0, 2), (), 1, 0, 8)), vae.trainer(shape)

    def rows(mean, count):
        z = rng.normal(mean, 1, (count, 1)).astype(np.float32)
        return (
            z,
            raw_table(rng, z[:, 0]).astype(np.float32),
            np.zeros(count, np.int32),
            np.full(count, np.nan, np.float32),
        )

    source, target = rows(0.5, 50_000), rows(-0.5, 50_000)
    decoders, whole = (
        own.fit(own.fresh(0), 0, table, np.ones(50_000), 1.0, (5e-3, 2e-5), 4_000)
        for table in (source, (None, *source[1:]))
    )

    def size(objective, flat):
        import equinox as eqx

        gradient = eqx.filter_jit(eqx.filter_grad(objective))(own.model(flat)).proxy
        return float(
            jax.numpy.linalg.norm(
                jax.flatten_util.ravel_pytree(eqx.filter(gradient.decoder, eqx.is_array))[0]
            )
        )

    def transported(model):
        return jax.vmap(model.log_likelihood)(*target).mean()

    def naive(model):
        return jax.vmap(lambda *row: model.bound(*row, 1.0))(
            jax.random.split(jax.random.key(0), 50_000), *target[1:]
        ).mean()

    assert size(transported, decoders) < 0.25 * size(naive, whole)


def test_a_pool_can_be_generated_from_raw_rows_or_images(tmp_path):
    rng = np.random.default_rng(0)
    pool = db.Pool.generate(raw_table(rng, rng.normal(size=1_000)) * [10, 1] + [50, 0], rows=2_000, epochs=30)
    assert pool.proxy.mean(axis=0) == pytest.approx([50, 0.5], abs=1.5)
    assert set(pool.proxy[:, 1]) == {0, 1}
    pool.write(tmp_path / "pool.npz")
    assert np.array_equal(db.Pool.read(tmp_path / "pool.npz").z, pool.z)
    images = np.tile(np.eye(8), (200, 1, 1))
    assert np.abs(db.Pool.generate(images, rows=200, epochs=12).proxy.mean(axis=0) - np.eye(8)).mean() < 0.1


def test_a_late_result_takes_its_defaults_place_in_the_replay_buffer():
    world = db.World.named("binary-proxy")
    policy, logs = db.VAETransport(epochs=5), world.logs(np.random.default_rng(0))
    agent = db.Agent(world.problem, logs, policy=policy, expire_after=0, default_reward=0)
    made = agent.choose_many([{"w": 1}] * 6)
    assert agent.progress().expired == 6
    agent.update_many((decision, {"y": 1}) for decision in made[:4])
    model = agent.reading()._belief.model
    assert (model.rounds, (model.replay["score"][:7] > 0).tolist()) == (6, [True] * 4 + [False] * 3)
