import torch

from cdpr_ros.core.resampling import resize
from cdpr_ros.geometry.upsampling import guided_upsampling


def test_a_step_in_depth_moves_onto_the_pictures_edge():
    is_near = (torch.arange(300)[:, None] + 0.3 * torch.arange(200) < 170).float()
    truth, rgb = 1 - 0.5 * is_near, (0.2 + 0.6 * is_near).expand(3, -1, -1)
    coarse = resize(truth, (30, 20))
    guided, plain = (
        (depth - truth).abs().mean() for depth in (guided_upsampling(coarse, rgb), resize(coarse, (300, 200)))
    )
    assert guided < plain / 2


def test_a_tables_pattern_is_not_pressed_into_it():
    slope = torch.linspace(0.5, 1, 200)[:, None].expand(-1, 40)
    rgb = resize(torch.rand(3, 100, 20, generator=torch.Generator().manual_seed(0)), (800, 160))
    assert (guided_upsampling(slope, rgb) - resize(slope, (800, 160))).abs().max() < 3e-4
