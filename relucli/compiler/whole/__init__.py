"""Small networks for targets of a few inputs, by fitting all their weights at once.

1. Forecast. The target's curvature gives the likely neurons, and the boxes of the proof. No fit is
   tried that should lose, or take too long to prove. One that should win by far goes first.
2. Span. The network reads only the directions in which the target varies.
3. Climb. A few small random networks are grown: each stage splits neurons in two, fits, drops those
   that the others replace best, and fits again. While they are small, the better half replaces the
   other after each stage; then the best goes on alone. A step costs the cube of the weights, so a
   large network is wide in its first layer only. ReLUs start rounded, and then harden.
4. Polish. The norm's power rises, while the peaks of the error are exchanged into the points.
5. Reduce. Neurons and layers are dropped, and others moved, while the tolerance is still met.
6. Refit the blocks' network, unless a fresh start has won clearly. It is laid out for a looser
   tolerance, which the fit makes up for. This keeps its folds, which fine tolerances need. It goes
   before the climb if that is not forecast to win clearly.
7. Below a tiny network, many are tried that have one neuron fewer.
8. Prove. A failed proof's worst inputs join the points, and the fit is mended. If the proof runs
   out of boxes, the error is lowered to make it easier.

For the fewest unstable neurons, every layer reads all earlier ones. For the fewest parameters,
single weights are removed too. A one-sided or relative claim weighs each point by the width of its
band, and an L² claim is met everywhere, which implies it in the mean.
"""
