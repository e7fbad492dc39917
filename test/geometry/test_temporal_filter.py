import torch

from cdpr_ros.geometry.temporal_filter import TemporalFilter

GREY, TABLE = torch.full((3, 96, 128), 0.5), torch.full((96, 128), 0.6)


def noisy(maps, deviation, seed):
    return maps + deviation * torch.randn(maps.shape, generator=torch.Generator().manual_seed(seed))


def after_a_still_scene():
    temporal_filter = TemporalFilter()
    results = [temporal_filter.apply(noisy(TABLE, 0.002, seed), noisy(GREY, 0.005, seed)) for seed in range(30)]
    return temporal_filter, torch.stack(results)


def test_noise_on_a_still_scene_is_averaged_away():
    _, results = after_a_still_scene()
    assert results[10:].std(0).mean() < 0.0006


def test_even_a_thin_object_appears_at_once():
    temporal_filter, _ = after_a_still_scene()
    picture, depth_m = GREY.clone(), TABLE.clone()
    picture[:, 40:44, 40:44] += 0.05
    depth_m[40:44, 40:44] -= 0.003
    assert torch.equal(temporal_filter.apply(depth_m, picture), depth_m)


def test_glass_that_hardly_shows_in_the_picture_appears_at_once():
    temporal_filter, _ = after_a_still_scene()
    assert torch.equal(temporal_filter.apply(TABLE - 0.05, GREY), TABLE - 0.05)
