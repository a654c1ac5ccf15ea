import numpy as np
import pytest
import torch
from scipy import stats

from torchtrack.config import TrackerConfig
from torchtrack.filtering import Noise, particle_step
from torchtrack.ops.sampling import truncated_normal


@pytest.mark.parametrize("resampling", ["multinomial", "systematic"])
def test_a_random_walk_is_filtered_as_the_kalman_filter_does(resampling, device):
    rng = np.random.default_rng(0)
    observations = rng.normal(size=30).cumsum() + rng.normal(size=30) * 0.8
    noise = Noise(
        TrackerConfig(num_particles=20_000, resampling=resampling), device, filters=1, dimensions=1
    )
    particles, one = torch.zeros(1, 1, 1, 20_000, device=device), torch.ones((), device=device)
    mean = variance = 0.0
    for frame, seen in enumerate(observations):
        posterior = particle_step(
            lambda u, old=particles: truncated_normal(
                old, one, -one * torch.inf, one * torch.inf, u
            ),
            lambda new, seen=seen: -0.5 * ((new[..., 0, :] - seen) / 0.8) ** 2,
            noise.draw(torch.tensor([frame], device=device)),
        )
        particles = posterior.particles
        gain = (variance + 1) / (variance + 1 + 0.8**2)
        mean, variance = mean + gain * (seen - mean), (1 - gain) * (variance + 1)
        assert float(posterior.mean) == pytest.approx(mean, abs=0.06)
        assert float(particles.var()) == pytest.approx(variance, rel=0.15)


@pytest.mark.parametrize("stratified", [False, True])
def test_noise_is_uniform_and_follows_the_seed_and_frame_alone(stratified, device):
    def draw(seed, frames):
        noise = Noise(
            TrackerConfig(seed=seed), device, filters=3, dimensions=2, stratified=stratified
        )
        return noise.draw(torch.tensor(frames, device=device)).uniform.cpu()

    batch = draw(0, [5, 9, 5, 10**7])
    assert torch.equal(batch[0], batch[2])
    assert torch.equal(batch[1], draw(0, [9])[0])
    assert not torch.equal(batch[0], batch[1])
    assert not torch.equal(batch[1], draw(1, [9])[0])
    assert stats.kstest(batch[1].flatten(), "uniform").pvalue > 0.01
