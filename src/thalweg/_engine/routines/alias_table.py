"""Walker's alias method, which draws from any discrete distribution in constant time."""

from thalweg._engine.routines.routine import Elements, Routine, routine
from thalweg._engine.targets.language import INDEX, Val


@routine
def pair_up(f: Routine, shares: Elements, stacks: Elements, heights: Elements, aliases: Elements) -> None:
    """Tops up each share that is below 1 from one that is above, which becomes its alias. The shares average 1."""

    def push(i: Val) -> None:
        side = (shares[i] >= 1).to(INDEX)
        stacks[side, heights[side]] = i
        heights[side] = heights[side] + 1

    def pop(side: int) -> Val:
        heights[side] = heights[side] - 1
        return stacks[side, heights[side]]

    with f.items():
        with f.range(0, shares.shape[0]) as i:
            push(i)
        with f.repeat() as leave_if:
            leave_if(heights[0].equals(0) | heights[1].equals(0))
            short, tall = pop(0), pop(1)
            aliases[short], shares[tall] = tall, shares[tall] + shares[short] - 1
            push(tall)
