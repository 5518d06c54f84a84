"""The ways in which tests reach into a sampler, so that a change of its insides is followed in one place."""

import copy

import numpy as np

from hpctherm.core.exchange import LABEL
from hpctherm.core.pieces import Snapshot, gathered
from hpctherm.job.reading import validate
from hpctherm.methods.tempering import bridge
from hpctherm.methods.tempering.block import LadderBlock
from hpctherm.methods.tempering.sampler import TemperingSampler
from hpctherm.methods.wang_landau.block import WindowBlock
from hpctherm.methods.wang_landau.books import Phase
from hpctherm.runtime.build import build_method
from hpctherm.runtime.team import Ranks
from hpctherm.spins.ising.thermal.store import ThermalSpinStore

# Each spoils a block of a tempered Ising model in a way that its check must notice.
FAULTS = {
    "energies": lambda block: np.invert(block.store.words[0, :1], out=block.store.words[0, :1]),
    "labels": lambda block: block.exchange.cargo[LABEL].fill(0),
    "not finite": lambda block: block.tally.sums.fill(np.nan),
}


def started(job, comm=None):
    method = build_method(validate(job, "test"), job.get("seed", 1), Ranks(comm))
    method.start()
    return method


def rebuilt(sampler):
    """Return a new sampler that has only the state of this one."""
    new = type(sampler)(sampler.family, sampler.settings, sampler.seed, sampler.team)
    common, pieces = sampler.snapshot()
    new.restore(Snapshot(copy.deepcopy(common), pieces))
    return new


def state_of(sampler):
    """All of it, on rank 0."""
    common, pieces = sampler.snapshot()
    return common | gathered(sampler.team, pieces, sampler.slots)


def step(sampler, rounds):
    sampler.advance(rounds)
    if sampler.team.highest([not sampler.is_waiting])[0] == 0:
        sampler.meet()


def only_block(sampler):
    (block,) = sampler.population.blocks
    return block


def configurations_of(sampler):
    """Of a general system, as [slot][coordinate]."""
    return only_block(sampler).store.data.states


def count_bins(sampler):
    return len(sampler.layout.bins)


def move_of(block):
    return block.store.data.move


def replace_move(block, move):
    block.store.data = block.store.data._replace(move=move)


def fix_weights(block, ln_g):
    block.windows.ln_g[:] = ln_g
    block.schedule.phase[0] = Phase.HALVING
    block.schedule.increment[0] = 0


def corrupt_at_the_end(monkeypatch, fault, times):
    meet = TemperingSampler.meet

    def corrupting(sampler):
        nonlocal times
        meet(sampler)
        if sampler.done and times and not sampler.seed & bridge.SEED_BIT:
            times -= 1
            FAULTS[fault](only_block(sampler))

    monkeypatch.setattr(TemperingSampler, "meet", corrupting)


def meanwhile(monkeypatch, act):
    """Act once, in the middle of the next tempering run."""
    advance = TemperingSampler.advance

    def acting(sampler, rounds):
        if sampler.clock.is_measuring and sampler.progress().done >= 300:
            monkeypatch.setattr(TemperingSampler, "advance", advance)
            act()
        return advance(sampler, rounds)

    monkeypatch.setattr(TemperingSampler, "advance", acting)


def swap_scales_by_the_rule_for_betas(monkeypatch):
    heat = LadderBlock.heat

    def delta_beta_only(block, grid, tuning):
        heat(block, grid, tuning)
        block.ladder.gaps[:, 0] = block.ladder.gaps[:, 1]

    monkeypatch.setattr(LadderBlock, "heat", delta_beta_only)


def sweep_at_other_betas(monkeypatch, factor):
    heat = ThermalSpinStore.heat
    monkeypatch.setattr(ThermalSpinStore, "heat", lambda store, betas, *rest: heat(store, factor * betas, *rest))


def lose_downward_flips(monkeypatch):
    advance = WindowBlock.advance

    def losing(block, first, rounds):
        block.windows.flows[:, :, : block.layout.band] *= 0.999
        advance(block, first, rounds)

    monkeypatch.setattr(WindowBlock, "advance", losing)


def favour_one_group_at_one_level(monkeypatch):
    advance = WindowBlock.advance

    def favouring(block, first, rounds):
        advance(block, first, rounds)
        block.windows.trials[0, 5] = 20 * block.windows.trials[1, 5]

    monkeypatch.setattr(WindowBlock, "advance", favouring)


def sink_the_ground_state(monkeypatch):
    advance = WindowBlock.advance

    def sinking(block, first, rounds):
        if first <= 30 < first + rounds:  # As if it had been so since the statistics began.
            block.windows.ln_g[0] -= 1000
            block.store.data.method.accepted[0] = 0
        advance(block, first, rounds)

    monkeypatch.setattr(WindowBlock, "advance", sinking)
