"""The contacts of spheres, capsules and boxes with planes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from .algebra import AXES, Symmetric, Vector, add_outer, combination, constant, force_at, gated, is_negligible, is_zero, minus, plus, times, total
from .kinematics import Frame, Pose, Tree
from .softness import Softness

_PROBE = '<mujoco><worldbody><geom type="plane" size="1 1 1"/><body><joint type="slide"/><geom size="1"/></body></worldbody></mujoco>'
_UPRIGHT = 1e-14  # the squared sine of a tilt that has no direction


@dataclass(frozen=True)
class Contact:
    """A contact at one moment. It pushes along the edges normal ± friction*tangent of a pyramid, or else along the normal."""

    link: int
    directions: list[Vector]  # unit forces on the link: the normal, and any tangents
    targets: list[Any]  # the acceleration along each
    friction: float
    weight: Any

    def pushes(self, acceleration: Vector) -> list[Any]:
        """Whether each edge does, at this acceleration of the link."""
        normal, *tangents = (minus(direction @ acceleration, target) for direction, target in zip(self.directions, self.targets))
        return [normal < side for tangent in tangents for side in (times(-self.friction, tangent), times(self.friction, tangent))] or [normal < 0]

    def load(self, pushing: Sequence[Any], inertia: Symmetric) -> Vector:
        """While these edges push, the contact acts as an inertia, which is added to the one given, and a force."""
        weights = [gated(pushes, self.weight) for pushes in pushing]
        pairs = list(zip(weights[::2], weights[1::2]))
        sums, couplings = [plus(*pair) for pair in pairs], [times(self.friction, minus(*pair)) for pair in pairs]
        normal, *tangents = self.directions
        responses = [combination(self.directions, [total(sums or weights), *couplings])]
        responses += [normal * coupling + tangent * times(self.friction**2, both) for tangent, coupling, both in zip(tangents, couplings, sums)]
        for direction, response in zip(self.directions, responses):
            add_outer(inertia, direction, response)
        return combination(responses, self.targets)


@dataclass(frozen=True)
class Surface:
    """What two geoms make of their properties together."""

    dimensions: int
    friction: float
    margin: float
    solref: Any
    solimp: Any


def surface(model: Any, plane: int, geom: int) -> Surface:
    """MuJoCo's rules for this differ between its versions, so it is asked, with a ball sunk in a plane."""
    probe = mujoco.MjModel.from_xml_string(_PROBE)
    for name in ("condim", "priority", "solmix", "solref", "solimp", "friction", "margin", "gap"):
        getattr(probe, f"geom_{name}")[:] = getattr(model, f"geom_{name}")[[plane, geom]]
    for name in ("enableflags", "o_margin", "o_solref", "o_solimp", "o_friction"):
        setattr(probe.opt, name, getattr(model.opt, name))
    data = mujoco.MjData(probe)
    mujoco.mj_kinematics(probe, data)
    mujoco.mj_collision(probe, data)
    found = data.contact[0]
    return Surface(found.dim, float(found.friction[0]), found.includemargin, found.solref.copy(), found.solimp.copy())


def can_reach(tree: Tree, plane: int, geom: int) -> bool:
    """False only if no pose brings the geom to the plane."""
    model, link = tree.model, tree.link_of(tree.model.geom_bodyid[geom])
    normal, chain = constant(tree.rest.geom_xmat[plane, 2::3]), tree.chain(link)
    while chain and _keeps_height(tree, chain[-1], normal):
        chain.pop()
    if not all(tree.links[i].is_hinge for i in chain):  # a limit is soft, so it bounds no slide
        return True
    path = [tree.rest.geom_xpos[geom], *tree.rest.xanchor[chain]]
    reach = sum(map(math.dist, path, path[1:])) + model.geom_rbound[geom] + surface(model, plane, geom).margin
    return bool(normal @ constant(path[-1] - tree.rest.geom_xpos[plane]) < reach)


def _keeps_height(tree: Tree, link: int, normal: Vector) -> bool:
    axis = tree.links[link].axis
    return is_negligible(axis.cross(normal) if tree.links[link].is_hinge else [axis @ normal])


class FloorPair:
    """A plane, and a geom that may touch it."""

    def __init__(self, tree: Tree, plane: int, geom: int) -> None:
        model, rest, shapes = tree.model, tree.rest, mujoco.mjtGeom
        body, size, axes = model.geom_bodyid[geom], model.geom_size[geom], rest.geom_xmat[geom].reshape(3, 3)
        self._link, self._surface = tree.link_of(body), surface(model, plane, geom)
        self._normal = constant(rest.geom_xmat[plane, 2::3])
        self._level = self._normal @ constant(rest.geom_xpos[plane])
        guess = AXES[1] if abs(self._normal.elements[1]) < 0.5 else AXES[2]  # MuJoCo's, for a first tangent
        tangent = np.array((guess - self._normal * (self._normal @ guess)).elements)
        self._tangents = [first := constant(tangent / np.linalg.norm(tangent)), self._normal.cross(first)]

        is_box, is_capsule = model.geom_type[geom] == shapes.mjGEOM_BOX, model.geom_type[geom] == shapes.mjGEOM_CAPSULE
        centres = [rest.geom_xpos[geom] + end * size[1] * axes[:, 2] for end in ((1, -1) if is_capsule else (0,))]
        self._centres = [tree.local(self._link, centre) for centre in centres]
        self._radius = 0.0 if is_box else float(size[0])
        self._axis = constant(axes[:, 2]) if is_capsule else None
        self._half_diagonals = [constant(axes @ (size * [x, y, 1])) for x in (1, -1) for y in (1, -1) if is_box]

        inverse_mass, friction = model.body_invweight0[body, 0], self._surface.friction
        if self._surface.dimensions > 1:
            inverse_mass *= (1 + friction**2) * 2 * friction**2 / model.opt.impratio
        self._softness = Softness(model, self._surface.solref, self._surface.solimp, inverse_mass)

    def contacts(self, pose: Pose, motions: list[Vector]) -> list[Contact]:
        frame, normal, contacts = pose.frames[self._link], self._normal, []
        axes = [normal, *self._tangents_at(frame)]
        origin_height = minus(normal @ frame.origin, self._level)
        for centre in self._lowest(frame):
            height = plus(origin_height, normal @ centre)
            weight, push = self._softness.at(self._radius + self._surface.margin - height)
            # The contact is halfway between the surfaces, which matters only to the tangents.
            point = centre - normal * times(0.5, plus(height, self._radius))
            directions = [pose.felt(self._link, force_at(centre if axis is normal else point, axis)) for axis in axes]
            targets = [times(-self._softness.damping, direction @ motions[self._link]) for direction in directions]
            contacts.append(Contact(self._link, directions, [plus(push, targets[0]), *targets[1:]], self._surface.friction, weight))
        return contacts

    def _lowest(self, frame: Frame) -> list[Vector]:
        """The centres of the balls that may touch. For a box they are the lower ends of its four diagonals."""
        centres = [frame.point(centre) for centre in self._centres]
        return [centres[0] - half * np.sign(half @ self._normal) for half in map(frame.turned, self._half_diagonals)] or centres

    def _tangents_at(self, frame: Frame) -> list[Vector]:
        """A capsule's pyramid is lined up with its shadow."""
        if self._surface.dimensions == 1:
            return []
        if self._axis is None:
            return self._tangents
        x, y = (frame.turned(self._axis) @ tangent for tangent in self._tangents)
        if is_zero(x) or is_zero(y):
            return self._tangents
        x = x + (x * x + y * y < _UPRIGHT)  # any direction serves, so long as its derivative is finite
        length = np.sqrt(x * x + y * y)
        first = combination(self._tangents, (x / length, y / length))
        return [first, self._normal.cross(first)]
