import functools
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from engine import engine_values

import dpgpd

mujoco = pytest.importorskip("mujoco")
gymnasium = pytest.importorskip("gymnasium")

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
slow = functools.partial(pytest.param, marks=pytest.mark.slow)

FLOOR = '<geom name="floor" type="plane" size="1 1 1"/>'


def relative_errors(ours, before, after):
    return np.linalg.norm(ours - after, axis=1) / np.linalg.norm(after - before, axis=1)


def flat(step):
    """The step on rows of qpos, qvel and ctrl."""
    return lambda x: np.concatenate(step(x[..., : step.nq], x[..., step.nq : 2 * step.nq], x[..., 2 * step.nq :]), axis=-1)


def errors_in_rollouts(step, model, frame_skip=1, steps=60):
    """Against the model as it is. Also returns which steps had a limit or a contact."""
    rng, data, rows = np.random.default_rng(7), mujoco.MjData(model), []
    for _ in range(5):
        mujoco.mj_resetData(model, data)
        data.qvel = rng.normal(0, 2, model.nv)
        for _ in range(steps):
            data.ctrl = rng.uniform(-2, 2, model.nu)
            point = np.concatenate([data.qpos, data.qvel, data.ctrl])
            mujoco.mj_step(model, data, frame_skip)
            rows.append((point, np.concatenate([data.qpos, data.qvel]), data.nefc > 0))
    points, after, constrained = map(np.array, zip(*rows))
    return relative_errors(flat(step)(points), points[:, : 2 * model.nq], after), constrained


@functools.cache
def gymnasium_case(name):
    """The step, and points with what env.step made of them."""
    env = gymnasium.make(f"{name}-v5").unwrapped
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "from_mujoco leaves out" if name == "Hopper" else "$^")
        step = dpgpd.from_mujoco(env)
    rng, rows, over = np.random.default_rng(1), [], True
    for t in range(400):
        if over or t % 100 == 0:
            env.reset(seed=t)
        action = rng.uniform(-1, 1, step.nu)
        point = np.concatenate([env.data.qpos, env.data.qvel, action])
        over = env.step(action)[2]
        rows.append((point, env.state_vector()))
    return step, *map(np.array, zip(*rows))


@pytest.mark.parametrize("name", ["Reacher", "InvertedDoublePendulum", "Swimmer", "Hopper", "HalfCheetah"])
def test_matches_gymnasium_on_numbers(name):
    step, points, after = gymnasium_case(name)
    errors = relative_errors(flat(step)(points), points[:, : 2 * step.nq], after)
    assert np.median(errors) < 1e-9 and np.quantile(errors, 0.97) < 1e-9
    assert step.error < 1e-12
    np.testing.assert_allclose(flat(step)(points[50]), after[50], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["Reacher", slow("InvertedDoublePendulum"), slow("Swimmer"), slow("Hopper"), slow("HalfCheetah")])
def test_matches_gymnasium_in_the_command(name):
    step, points, after = gymnasium_case(name)
    points, after = points[::20], after[::20]
    errors = relative_errors(engine_values(flat(step), points), points[:, : 2 * step.nq], after)
    assert np.median(errors) < 1e-9 and np.quantile(errors, 0.9) < 1e-9


def random_model(seed, flags=""):
    """Up to five joints in one or two trees, above two tilted planes, with most of what is supported."""
    rng, joints = np.random.default_rng(seed), []

    def numbers(low, high, count=1):
        return " ".join(map(str, rng.uniform(low, high, count)))

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def maybe(text):
        return pick(text, "")

    def direction():
        return pick("1 0 0", "0 1 0", "0 -1 0", "0 0 1", numbers(-1, 1, 3), numbers(-1, 1, 3))

    def placed():
        return f'pos="{numbers(-0.15, 0.15, 3)}" ' + maybe(f'quat="{numbers(-1, 1, 4)}"')

    def softness(suffix=""):
        solref = pick(f"{numbers(0.005, 0.05)} {numbers(0.7, 1.5)}", f"{numbers(-2000, -500)} {numbers(-80, -30)}")
        solimp = f"{pick(0, 0.5, 0.9)} {pick(0.9, 0.97)} {numbers(0.001, 0.05)} {numbers(0.2, 0.8)} {pick(1, 2, 2.5, 3)}"
        return maybe(f'solref{suffix}="{solref}" ') + maybe(f'solimp{suffix}="{solimp}" ') + maybe(f'margin="{numbers(0, 0.02)}" ')

    def surface():
        return f'{softness()} condim="{pick(1, 3)}" friction="{numbers(0.2, 1.2)}" solmix="{numbers(0, 2)}" priority="{pick(0, 0, 1)}" gap="{pick(0, 0.005)}"'

    def joint():
        joints.append(f"j{len(joints)}")
        return (
            f'<joint name="{joints[-1]}" type="{pick("hinge", "hinge", "slide")}" axis="{direction()}" pos="{numbers(-0.1, 0.1, 3)}" '
            f'armature="{numbers(0.01, 0.05)}" damping="{pick(0, 0.5)}" stiffness="{pick(0, 3)}" springref="{numbers(-1, 1)}" ref="{pick(0, 0.1)}" '
            + maybe(f'range="{numbers(-0.3, 0)} {numbers(0.1, 0.4)}" {softness("limit")}')
            + maybe('actuatorfrcrange="-2 1.5"')
            + "/>"
        )

    def body(depth):
        inside = "".join(joint() for _ in range(pick(1, 2) if depth == 0 else pick(0, 1, 1, 2)) if len(joints) < 5)
        inside += f'<geom type="{pick("sphere", "capsule", "box")}" size="{numbers(0.04, 0.1, 3)}" {placed()} conaffinity="0" contype="{pick(1, 2, 3, 3)}" {surface()}/>'
        inside += f'<site name="s{rng.integers(1 << 30)}" {placed()}/>' + "".join(
            body(depth + 1) for _ in range(pick(1, 1, 2) if depth == 0 else pick(0, 1) * (depth < 2))
        )
        return f'<body name="b{rng.integers(1 << 30)}" {placed()} gravcomp="{pick(0, 0, 0.6)}">{inside}</body>'

    def actuator(name):
        kind = pick(
            "motor", 'position kp="5" kv="0.3"', 'velocity kv="0.5"', 'general gaintype="affine" gainprm="1 0.3 -0.1" biastype="affine" biasprm="0.2 0 0"'
        )
        return (
            f'<{kind} joint="{name}" gear="{numbers(-3, 3)}" group="{pick(0, 0, 0, 2)}" ' + maybe('ctrlrange="-0.5 1" ') + maybe('forcerange="-1 0.7"') + "/>"
        )

    integrator = ("Euler", "RK4", "implicitfast")[seed % 3]
    fluid = "" if integrator == "implicitfast" else maybe('density="300" ') + maybe('viscosity="0.5" ') + f'wind="{numbers(-1, 1, 3)}"'
    trees = "".join(body(0) for _ in range(pick(1, 1, 2)))
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <compiler angle="radian"/>
          <option timestep="0.004" integrator="{integrator}" gravity="{numbers(-2, 2, 2)} -9" impratio="{pick(1, 3)}" tolerance="1e-15"
                  actuatorgroupdisable="2" o_margin="0.01" o_solref="0.03 0.8" {fluid}><flag {flags}/></option>
          <worldbody>
            {trees}
            <geom type="plane" size="1 1 1" pos="0 0 -0.25" zaxis="{pick("0 0", numbers(-0.3, 0.3, 2))} 1" contype="0" conaffinity="1" {surface()}/>
            <body pos="0 -0.3 0"><geom type="plane" size="1 1 1" zaxis="0.2 1 0.3" contype="0" conaffinity="2" {surface()}/></body>
          </worldbody>
          <actuator>{"".join(actuator(pick(*joints)) for _ in range(3))}</actuator>
        </mujoco>""")


def assert_matches(model, frame_skip=1):
    step = dpgpd.from_mujoco(model, frame_skip)
    errors, _ = errors_in_rollouts(step, model, frame_skip)
    assert np.quantile(errors, 0.9) < 1e-9
    return step


@pytest.mark.parametrize("seed", [*range(3), *map(slow, range(3, 60))])
def test_random_trees(seed):
    model = random_model(seed)
    step = assert_matches(model, frame_skip=1 + seed % 2)
    data = mujoco.MjData(model)
    data.qpos = np.random.default_rng(seed).normal(size=model.nq)
    mujoco.mj_kinematics(model, data)
    for part in [*map(data.body, range(model.nbody)), *map(data.site, range(model.nsite))]:
        if part.name:
            np.testing.assert_allclose(step.position(part.name, data.qpos), part.xpos, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_random_trees_in_the_command(seed):
    step = assert_matches(random_model(seed))
    points = np.random.default_rng(seed).normal(0, 0.2, (8, 2 * step.nq + step.nu))
    np.testing.assert_allclose(engine_values(flat(step), points), flat(step)(points), rtol=1e-9, atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2, 9])
@pytest.mark.parametrize(
    "flags",
    [
        f'{flag}="disable"'
        for flag in ["constraint", "limit", "contact", "spring", "damper", "gravity", "clampctrl", "actuation", "refsafe", "eulerdamp", "warmstart"]
    ]
    + ['spring="disable" damper="disable"', 'override="enable"', 'energy="enable"'],
)
def test_flags(flags, seed):
    assert_matches(random_model(seed, flags))


def arm(option="", joint="", geom="", body="", world="", rest="", floor=FLOOR):
    return f"""
        <mujoco>
          <option timestep="0.01" {option}/>
          <worldbody>
            {floor}{world}
            <body name="arm" pos="0 0 0.3">
              <joint name="elbow" axis="0 1 0" {joint}/><geom name="hand" pos="0.4 0 0" size="0.05 0.05 0.05" {geom}/><site name="tip" pos="0.5 0 0"/>{body}
            </body>
          </worldbody>
          {rest or '<actuator><motor joint="elbow" ctrlrange="-1 2"/></actuator>'}
        </mujoco>"""


def driven_by(actuator):
    return arm(rest=f'<actuator><{actuator} name="drive"/></actuator>')


def flagged(xml, flags):
    return xml.replace("<worldbody>", f"<option><flag {flags}/></option><worldbody>")


MESH = '<asset><mesh name="m" vertex="0 0 0 .1 0 0 0 .1 0 0 0 .1"/></asset>'
PID = '<extension><plugin plugin="mujoco.pid"><instance name="pid"><config key="kp" value="1"/></instance></plugin></extension>'
REFUSALS = {
    'a ball joint, in joint "wrist"': arm(body='<body><joint name="wrist" type="ball"/><geom size="0.1"/></body>'),
    'a free joint, in joint 0 of body "puck"': arm(world='<body name="puck"><freejoint/><geom size="0.1"/></body>'),
    'frictionloss, in joint "elbow"': arm(joint='frictionloss="0.1"'),
    'polynomial stiffness, in joint "elbow"': arm(joint='stiffness="1 2"'),
    'polynomial damping, in joint "elbow"': arm(joint='damping="1 2"'),
    'actuatorgravcomp, in joint "elbow"': arm(joint='actuatorgravcomp="true"'),
    'tendons, in tendon "cable"': arm(rest='<tendon><fixed name="cable"><joint joint="elbow" coef="1"/></fixed></tendon>'),
    'equality constraints, in equality "lock"': arm(rest='<equality><joint name="lock" joint1="elbow"/></equality>'),
    'explicit contact pairs, in pair "grip"': arm(rest='<contact><pair name="grip" geom1="floor" geom2="hand"/></contact>'),
    'mocap, in body "marker"': arm(world='<body name="marker" mocap="true"/>'),
    'flexes, in flex "rope"': arm(world='<flexcomp name="rope" type="grid" dim="1" count="2 1 1" spacing=".1 .1 .1"><edge damping="1"/></flexcomp>'),
    'plugins, in plugin "pid"': arm(rest=PID + '<actuator><plugin joint="elbow" plugin="mujoco.pid" instance="pid"/></actuator>'),
    'activation dynamics (filter), in actuator "drive"': driven_by('general joint="elbow" dyntype="filter"'),
    'a site transmission, in actuator "drive"': driven_by('motor site="tip"'),
    'a user gain, in actuator "drive"': driven_by('general joint="elbow" gaintype="user"'),
    'a user bias, in actuator "drive"': driven_by('general joint="elbow" biastype="user"'),
    'actuator damping, in actuator "drive"': driven_by('motor joint="elbow" damping="1"'),
    'actuator armature, in actuator "drive"': driven_by('motor joint="elbow" armature="1"'),
    'a delay, in actuator "drive"': driven_by('motor joint="elbow" delay="0.02" nsample="3"'),
    'the ellipsoid fluid model, in geom "hand"': arm(option='density="1"', geom='fluidshape="ellipsoid"'),
    "the implicit integrator": arm(option='integrator="implicit"'),
    "the implicitfast integrator with density": arm(option='integrator="implicitfast" density="1"'),
    "the flag sleep": flagged(arm(), 'sleep="enable"'),
    'elliptic cones, where geom "hand" touches geom "floor"': arm(option='cone="elliptic"'),
    'noslip iterations, where geom "hand"': arm(option='noslip_iterations="2"'),
    'condim 4, where geom "hand"': arm(geom='condim="4"'),
    'adhesion, where geom "hand"': arm(geom='adhesion="1"'),
    'surfacevel, where geom "hand"': arm(floor=FLOOR.replace("/>", ' surfacevel="1 0 0 0 0 0"/>')),
    'cylinder contacts, where geom "hand"': arm(geom='type="cylinder"'),
    'ellipsoid contacts, where geom "hand"': arm(geom='type="ellipsoid"'),
    'mesh contacts, where geom "hand"': arm(geom='type="mesh" mesh="m"', rest=MESH),
    'geom "hill" touches geom "hand"': arm(
        floor='<geom name="hill" type="hfield" hfield="h"/>', rest='<asset><hfield name="h" nrow="2" ncol="2" size="1 1 .1 .1"/></asset>'
    ),
    'geom "post" touches geom "hand"': arm(world='<geom name="post" pos="-0.4 0 0.3" size="0.05"/>'),
    "no joints": "<mujoco/>",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refuses_by_name(message):
    with pytest.raises(dpgpd.InputError) as refusal:
        dpgpd.from_mujoco(REFUSALS[message])
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "xml",
    [
        arm(geom='type="cylinder"', floor=FLOOR.replace("/>", ' pos="0 0 -0.2"/>')),
        arm(geom='type="cylinder"', rest='<contact><exclude body1="world" body2="arm"/></contact>'),
        arm(option='cone="elliptic" noslip_iterations="2"', geom='contype="2" conaffinity="2" fluidshape="ellipsoid"'),
        flagged(arm(joint='frictionloss="1"'), 'frictionloss="disable"'),
        arm(joint='range="-1 1" margin="0.05"'),
        arm(geom='type="capsule"').replace("<joint", '<joint type="slide" axis="0 0 1"/><joint axis="1 0 0"/><joint'),
        arm(body=2 * '<body pos="0.1 0.2 0"><joint axis="1 2 0"/><geom pos="0 0.1 0.1" size="0.03" conaffinity="0"/></body>').replace(
            'axis="0 1 0"', 'type="slide"'
        ),
    ],
    ids=["out of reach", "excluded", "unused options", "disabled", "overlapping margins", "upright capsule", "two poles on a cart"],
)
def test_takes(xml):
    assert_matches(mujoco.MjModel.from_xml_string(xml.replace("<option ", '<option tolerance="1e-15" ')))


def test_floor_geoms_leave_the_others_off_the_floor():
    finger = '<geom name="finger" type="cylinder" pos="0.5 0 0" size="0.05 0.05" {}/>'
    model, wanted = (mujoco.MjModel.from_xml_string(arm(body=finger.format(filters))) for filters in ("", 'contype="0" conaffinity="0"'))
    for geoms in (["hand"], "hand", [1]):
        errors, in_contact = errors_in_rollouts(dpgpd.from_mujoco(model, floor_geoms=geoms), wanted)
        assert in_contact.sum() > 20 and np.quantile(errors, 0.9) < 1e-9
    with pytest.raises(dpgpd.InputError, match="'foot'.*'hand', 'finger'"):
        dpgpd.from_mujoco(model, floor_geoms=["foot"])


def pusher(extra=""):
    slides = f'<joint type="slide" axis="1 0 0" damping="50" {extra}/><joint type="slide" axis="0 1 0" damping="50" {extra}/>'
    return f"""
        <mujoco><option timestep="0.01"/><worldbody>
          <body>{slides}<geom name="pusher" size="0.04"/></body>
          <body pos="0.6 0 0">{slides}<geom name="puck" size="0.04"/></body>
        </worldbody></mujoco>"""


def test_a_puck_is_refused_though_no_rollout_reaches_it():
    with pytest.raises(dpgpd.InputError, match='geom "pusher" touches geom "puck".*ignore_collisions'):
        dpgpd.from_mujoco(pusher())
    step = dpgpd.from_mujoco(pusher(), ignore_collisions=True)
    assert not step([0.58, 0, 0, 0], np.zeros(4))[1].any()


def test_an_object_that_was_never_seen_to_touch_is_named():
    with pytest.warns(UserWarning, match='geom "pusher" may touch geom "puck".* in no step'):
        dpgpd.from_mujoco(pusher(extra='range="-0.1 0.1"'))


def test_a_body_touches_its_parent_only_without_the_filter():
    xml = arm(body='<body pos="0.4 0 0"><joint/><geom name="thumb" pos="0.01 0 0" size="0.03"/></body>')
    dpgpd.from_mujoco(xml)
    with pytest.raises(dpgpd.InputError, match='geom "hand" touches geom "thumb"'):
        dpgpd.from_mujoco(flagged(xml, 'filterparent="disable"'))


def test_a_tree_that_touches_itself():
    def tongs(spring):
        jaw = '<body><joint damping="0.1" range="{2}" {3}/><geom name="{0}" pos="0.3 {1} 0" size="0.05"/></body>'
        jaws = jaw.format("left", 0.15, "-60 60", spring.format(-40)) + jaw.format("right", -0.15, "-60 60", spring.format(40))
        return arm(body=jaws, floor="", option='gravity="0 0 0"', rest="<actuator/>")

    with pytest.warns(UserWarning, match='geom "left" may touch geom "right"'):
        dpgpd.from_mujoco(tongs(""))
    with pytest.raises(dpgpd.InputError, match='geom "left" touches geom "right"'):
        dpgpd.from_mujoco(tongs('stiffness="3" springref="{}"'))


@pytest.mark.parametrize("above, outcome", [(-np.inf, pytest.raises(dpgpd.InputError, match="differs")), (1.9, pytest.warns(UserWarning, match="differs"))])
def test_the_self_check_finds_a_force_that_is_not_translated(above, outcome):
    model = mujoco.MjModel.from_xml_string(arm(floor="", geom='contype="0" conaffinity="0"'))
    mujoco.set_mjcb_passive(lambda _, data: np.add(data.qfrc_passive, 1e-3 * (data.ctrl > above), out=data.qfrc_passive))
    try:
        with outcome:
            dpgpd.from_mujoco(model)
    finally:
        mujoco.set_mjcb_passive(None)


@pytest.mark.parametrize("kind, xml", [("in contact", arm()), ("at a limit", arm(joint='range="-100 30"', floor=""))])
def test_the_self_check_finds_a_fault_that_spares_most_steps(monkeypatch, kind, xml):
    from dpgpd._mujoco.softness import Softness

    right = Softness.at
    monkeypatch.setattr(Softness, "at", lambda self, depth: right(self, depth * 1.0001))
    with pytest.raises(dpgpd.InputError, match=f"steps {kind}"):
        dpgpd.from_mujoco(xml.replace("<worldbody>", '<option gravity="0 0 -0.5"/><worldbody>'))


def test_an_unstable_model_is_refused_and_leaves_no_log():
    with pytest.raises(dpgpd.InputError, match="unstable in MuJoCo"):
        dpgpd.from_mujoco(arm(joint='stiffness="1e9"'), frame_skip=20)
    assert not list(Path().iterdir())


def test_a_solver_that_stops_early_is_warned_of():
    with pytest.warns(UserWarning, match="stop early"):
        dpgpd.from_mujoco(arm(option='iterations="1"'))


def test_fewer_iterations_are_measured_and_not_refused():
    step = dpgpd.from_mujoco(arm(), frame_skip=5, iterations=1)
    assert step.iterations == 1 and step.errors.max() > 1e-4


def test_sources_and_attributes():
    Path("arm.xml").write_text(arm())
    model = mujoco.MjModel.from_xml_string(arm())
    untouched = pickle.dumps(model)
    steps = [dpgpd.from_mujoco(source, frame_skip=3) for source in ("arm.xml", Path("arm.xml"), arm(), model)]
    assert pickle.dumps(model) == untouched
    model.dof_damping = 100  # nor does a step follow later changes
    for step in steps:
        assert (step.nq, step.nv, step.nu, step.dt, *step.qpos0, *step.ctrl_min, *step.ctrl_max) == (1, 1, 1, 0.03, 0, -1, 2)
        np.testing.assert_array_equal(step(0.1, 1, 0.5), steps[0]([0.1], [1], [0.5]))
    assert gymnasium_case("Reacher")[0].dt == 0.02


def test_bad_calls():
    step = dpgpd.from_mujoco(arm(body='<site name="arm" pos="0.1 0 0"/>'))
    assert step.position("arm", [0], kind="site").tolist() == [0.1, 0, 0.3]
    for message, call in {
        "no file absent.xml": lambda: dpgpd.from_mujoco("absent.xml"),
        "cannot load the XML": lambda: dpgpd.from_mujoco("<mujoco><nonsense/></mujoco>"),
        "not CartPoleEnv": lambda: dpgpd.from_mujoco(gymnasium.make("CartPole-v1")),
        "frame_skip must be": lambda: dpgpd.from_mujoco(arm(), frame_skip=0),
        r"qvel has 1 element .* \(2,\)": lambda: step([0], [0, 0], [0]),
        'no body or site "toe". It has world, arm, tip': lambda: step.position("toe", [0]),
        "both a body and a site": lambda: step.position("arm", [0]),
    }.items():
        with pytest.raises(dpgpd.InputError, match=message):
            call()


def test_the_package_loads_without_mujoco():
    subprocess.run([sys.executable, "-c", "import sys, dpgpd; assert 'mujoco' not in sys.modules"], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("name, most", [("Reacher", 2_200), ("Swimmer", 10_000), ("Hopper", 32_000), ("HalfCheetah", 38_000)])
def test_planar_models_stay_small(name, most):
    from dpgpd._formulas import Formulas
    from dpgpd._trace import listed, variable

    step = gymnasium_case(name)[0]
    assert len(Formulas([listed(flat(step)(variable("x", (2 * step.nq + step.nu,), None)))], [], None)._distinct) < most


@pytest.mark.slow
def test_a_fit_takes_derivatives_through_contacts():
    """It starts upright, and out of contact with a power that is not whole: where derivatives could be infinite."""
    step = dpgpd.from_mujoco("""
        <mujoco><option timestep="0.02"/><worldbody><geom type="plane" size="1 1 1"/>
          <body pos="0 0 0.16">
            <joint name="x" type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/><joint axis="1 0 0" stiffness="5"/><joint axis="0 1 0" stiffness="5"/>
            <geom type="capsule" size="0.05 0.1" friction="0.3" priority="1" solimp="0.5 0.9 0.01 0.5 1.5"/>
          </body>
        </worldbody><actuator><motor joint="x" gear="15"/></actuator></mujoco>""")
    pushes, states = np.linspace(0, 1, 40), [np.concatenate([step.qpos0, np.zeros(step.nv)])]
    for push in pushes[:-1]:
        states.append(flat(step)(np.append(states[-1], 0.8 * push)))
    p = dpgpd.Problem(discount=1, horizon=40)
    q, v, u, gain = p.state("q", init=step.qpos0), p.state("v", step.nv, init=0), p.action("u"), p.param("gain", 1)
    p.next((q, v), step(q, v, gain * u))
    p.minimize(u**2)
    log = {"u": pushes, "x": np.array(states)[:, 0] + np.random.default_rng(0).normal(0, 1e-4, 40)}
    fitted = p.fit(log, free=[gain], measured={"x": q[0]}, progress=False)
    assert abs(fitted.params["gain"] - 0.8) < 3e-3 and 0 < fitted.stderr["gain"] < 3e-3
