from quantsat.ir.rewrite import Patterns, Rewriter
from tests.ir.shorthand import build, canonical

PATTERNS = Patterns[Rewriter]()


@PATTERNS.rewrites("test.negate")
def cancel_negations(op, rewriter):
    inner = op.operands[0].producer
    if inner is None or inner.name != "test.negate":
        return False
    return rewriter.replace(op, inner.operands)


@PATTERNS.rewrites("test.holder")
def drop_empty_holder(op, rewriter):
    if op.regions[0].blocks[0].first:
        return rewriter.decline(op, "not empty")
    return rewriter.replace(op, op.operands)


def rewrite(text):
    module = build(text)
    rewriter = Rewriter(is_pure=lambda op: op.name == "test.negate")
    rewriter.run(module, PATTERNS)
    return module, rewriter


def test_an_op_is_tried_again_when_what_it_holds_or_uses_changes():
    module, rewriter = rewrite("""
        %x = test.source : f32
        %a = test.negate %x : f32
        %b = test.holder %a : f32
          %dead = test.negate %x : f32
        %c = test.negate %b : f32
        test.use %c
    """)
    assert canonical(module) == canonical(build("%x = test.source : f32\ntest.use %x"))
    assert rewriter.applied == {"cancel_negations": 1, "drop_empty_holder": 1, "remove_dead_op": 2}
    assert rewriter.declined() == []


def test_a_reason_is_kept_for_an_op_that_stays():
    _, rewriter = rewrite("test.holder\n  test.effect")
    assert [(op.name, reason) for op, reason in rewriter.declined()] == [
        ("test.holder", "not empty")
    ]


def test_a_long_chain_whose_every_link_one_op_uses():
    links = range(4000)
    chain = "".join(f"%v{n + 1} = test.negate %v{n} : f32\n" for n in links)
    module, _ = rewrite(
        f"%v0 = test.source : f32\n{chain}test.use {' '.join(f'%v{n}' for n in links)}"
    )
    *_, use = module.body
    negated = [operand.producer.name == "test.negate" for operand in use.operands]
    assert negated == [False, True] * 2000
    for operand in set(use.operands):
        positions = [index for user, index in operand.uses() if user is use]
        assert positions and all(use.operands[index] is operand for index in positions)
        assert len(positions) == operand.users[use]
