from random import Random

import pytest

from quantsat.ir.core import Block, Operation
from quantsat.ir.passes.hal.order import Order


@pytest.mark.parametrize("crowded", [False, True])
def test_it_agrees_with_the_block_while_ops_come_move_and_go(crowded):
    random, order = Random(0), Order()
    block = Block(ops=[Operation("my.op") for _ in range(5)])
    for _ in range(300):
        moved = random.choice(list(block)[:-1])
        op = moved.detach() if random.random() < 0.3 else Operation("my.op")
        order.forget((block.last if crowded else random.choice(list(block))).insert_before(op))
        other, ops = random.choice(list(block)), list(block)
        assert order.precedes(op, other) == (ops.index(op) < ops.index(other))
