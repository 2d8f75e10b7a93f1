OPENQASM 3.0;
include "stdgates.inc";
bit[2] c;
qubit[2] q;
barrier q[0], q[1]; // attention
ry(0.4888342611767063) q[0];
ry(0.0) q[1];
c[0] = measure q[0];
c[1] = measure q[1];
