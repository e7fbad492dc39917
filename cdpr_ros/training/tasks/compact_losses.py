"""The compact model's losses."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.geometry.confidence import NOMINAL_DISTANCE_M, TOLERANCE_M
from cdpr_ros.geometry.interpolation import push_pull_fill
from cdpr_ros.models.compact.network import SHAPE_PARTS, SHAPE_UNIT_PX, Maps
from cdpr_ros.training.samples import Samples

_GLASS_WEIGHT = 8.0
_ON_TABLE_M = 0.006  # includes paper, mats and a tote's thin floor
_NEAREST_M = 0.1  # a random camera sometimes ends up inside the furniture


def depth_losses(maps: Maps, samples: Samples, rays: Tensor, has_reading: Tensor) -> dict[str, Tensor]:
    known, depth_m = (samples.depth_m > _NEAREST_M).float(), samples.depth_m.clamp(min=_NEAREST_M)
    weight, opaque = known * (1 + (_GLASS_WEIGHT - 1) * samples.glass), known * (samples.glass == 0)
    plane = samples.table_plane[..., None, None]
    has_plane = (plane[:, 3:] > 0).float()
    table = (
        opaque * has_plane * (((plane[:, :3] * rays).sum(1, keepdim=True) * depth_m + plane[:, 3:]).abs() < _ON_TABLE_M)
    )

    error = (maps.log_depth - depth_m.log()) * known
    anchored = _after_anchoring(error, table, opaque, has_reading).abs()
    # A gripper meets millimetres, so the same relative error counts for more in a scene that is farther away.
    gain = (_mean(depth_m, known * samples.glass + 1e-3 * known) / NOMINAL_DISTANCE_M).clamp(0.5, 2.5)
    table_error = _cross_entropy(maps.table_logit, functional.avg_pool2d(table, 2))
    return {
        "depth": 1.2 * _mean((error - _mean(error, known)).abs(), known).mean(),
        "anchored": 1.6 * _mean(torch.log1p(gain * anchored / 0.06), weight).mean(),
        "slope": 8 * _slope_error(gain * error, weight),
        "uncertainty": _mean(_uncertainty_loss(anchored.detach(), maps.log_uncertainty, depth_m), weight).mean(),
        "table": 0.3 * (table_error * has_plane).mean(),
    }


def surface_losses(maps: Maps, samples: Samples) -> dict[str, Tensor]:
    weight = samples.normals.any(1, keepdim=True) * (samples.depth_m > 0) * (1 + (_GLASS_WEIGHT - 1) * samples.glass)
    normal_error = ((maps.normals - samples.normals).square().sum(1, keepdim=True) + 1e-5).sqrt()
    glass = maps.glass_logit.sigmoid()
    overlap = (glass * samples.glass).sum((1, 2, 3))
    union = (glass + samples.glass).sum((1, 2, 3)) - overlap
    level = (samples.normals * samples.table_plane[:, :3, None, None]).sum(1, keepdim=True) > 0.99
    tilt_error = ((maps.normals - samples.normals) * level).sum((2, 3)) / (level.sum((2, 3)) + 100)
    return {
        "tilt": 3 * (tilt_error.square().sum(1) + 1e-5).sqrt().mean(),  # a user's plane is checked against this
        "normals": _mean(normal_error, weight).mean(),
        "glass": 2 * _cross_entropy(maps.glass_logit, samples.glass).mean(),
        "overlap": 0.5 * (1 - (overlap + 100) / (union + 100)).mean(),  # frame by frame, so that small glass counts
    }


def object_losses(maps: Maps, samples: Samples, rays: Tensor) -> dict[str, Tensor]:
    """Frames without instance labels add nothing."""
    instances, is_labelled = samples.instances, (samples.instances[..., :1, :1] >= 0).float()
    padded = functional.pad(instances, (1, 1, 1, 1), mode="replicate")
    outline = (functional.max_pool2d(padded, 4, 2) != -functional.max_pool2d(-padded, 4, 2)).float()
    masks = _cross_entropy(maps.object_logit, functional.avg_pool2d((instances > 0).float(), 2))
    masks = masks + (1 + outline) * _cross_entropy(maps.outline_logit, outline)
    return {"instances": (masks * is_labelled).mean(), "shapes": 0.3 * _shape_loss(maps.shapes, samples, rays)}


def _shape_loss(shapes: Tensor, samples: Samples, rays: Tensor) -> Tensor:
    """Each cell of the map describes the bounding cylinder of the object that it shows."""
    cells, surface_m = samples.instances[..., 2::4, 2::4].clamp(min=0).long(), samples.depth_m[..., 2::4, 2::4]
    truth = samples.objects.gather(2, cells.flatten(2).expand(-1, 9, -1)).unflatten(2, cells.shape[2:])
    centre, true_axis, size_m, is_open = truth.split([3, 3, 2, 1], 1)
    unit = SHAPE_UNIT_PX * (rays[:, :1, :1, 1:2] - rays[:, :1, :1, :1])
    distance_m = centre[:, 2:].clamp(min=_NEAREST_M)
    sideways = centre[:, :2] / distance_m - functional.avg_pool2d(rays[:, :2], 4)
    true_offset = torch.cat([sideways, (distance_m / surface_m.clamp(min=_NEAREST_M)).log()], 1) / unit
    true_size = (size_m / distance_m / unit).clamp(min=0.02)

    offset, log_size, log_error, top, open_logit, products = shapes.split(list(SHAPE_PARTS), 1)
    misses = torch.cat([offset - true_offset, (log_size.clamp(max=4).exp() - true_size) / 2], 1).detach()
    along, against = ((top - sign * true_axis).abs().sum(1, keepdim=True) for sign in (1, -1))
    true_products = torch.cat([true_axis * true_axis, true_axis * true_axis.roll(1, 1)], 1)
    errors = (
        (offset - true_offset).abs().sum(1, keepdim=True) / true_size.prod(1, keepdim=True).sqrt().clamp(min=0.3)
        + 0.7 * (log_size - true_size.log()).abs().sum(1, keepdim=True)
        + 0.05 * (log_error - (misses.norm(dim=1, keepdim=True) + 0.005).log()).abs()
        + 2 * (products - true_products).square().sum(1, keepdim=True)  # squared, or it would always say upright
        + 0.3 * along.where(is_open > 0, along.minimum(against))  # only an opening tells the top from the bottom
        + 0.3 * (is_open >= 0) * _cross_entropy(open_logit, is_open.clamp(min=0))
    )
    weight = (cells > 0) / true_size.prod(1, keepdim=True).sqrt().clamp(min=0.3)  # or small objects would not count
    return _mean(errors, weight).mean()


def _after_anchoring(error: Tensor, table: Tensor, opaque: Tensor, has_reading: Tensor) -> Tensor:
    """The error in log depth that is left once an anchor has done its work, which is the error that a gripper meets.

    A plane pins the table. A depth camera also pins every opaque surface that it reads, if that is nearly right.
    """
    sees_table = table.mean((1, 2, 3), keepdim=True) > 0.02
    error = error - push_pull_fill(error, table + 1e-6).where(sees_table, _mean(error, opaque))
    agreement = opaque * has_reading / (1 + (error.detach() / 0.02).square()).square()
    return error - push_pull_fill(error, agreement)


def _uncertainty_loss(error: Tensor, log_scale: Tensor, depth_m: Tensor) -> Tensor:
    """A Laplace likelihood, and the cross-entropy of the very probability that is published as the confidence."""
    laplace = ((error + 5e-4) * torch.exp(-log_scale)).clamp(max=20) + log_scale
    tolerance = (TOLERANCE_M / depth_m * torch.exp(-log_scale)).clamp(1e-3, 20)
    miss = tolerance.where(error * depth_m > TOLERANCE_M, -torch.log(-torch.expm1(-tolerance)))
    return 0.02 * laplace + 0.15 * miss


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    """One weighted mean for each frame of the batch."""
    return (values * weight).sum((1, 2, 3), keepdim=True) / weight.sum((1, 2, 3), keepdim=True).clamp(min=1)


def _slope_error(error: Tensor, weight: Tensor) -> Tensor:
    """Differences of the error between neighbours, at three spacings: keeps planes flat and edges sharp."""
    terms = []
    for spacing in (1, 3, 9):
        coarse, coarse_weight = error[..., ::spacing, ::spacing], weight[..., ::spacing, ::spacing]
        for axis in (-1, -2):
            pairs = torch.minimum(*coarse_weight.unfold(axis, 2, 1).unbind(-1))
            terms.append(_mean(coarse.diff(dim=axis).abs(), pairs).mean())
    return torch.stack(terms).mean()
