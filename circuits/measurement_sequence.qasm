OPENQASM 3.0;
include "stdgates.inc";
bit[2] c;
qubit[2] q;
barrier q[0], q[1]; // prepare
rz(-0.0) q[0];
U(1.8545904360032246, 0.0, 0.0) q[0];
barrier q[0], q[1]; // HBPOVM
cx q[0], q[1];
ry(-1.0) q[1];
c[0] = measure q[1];
barrier q[0], q[1]; // HBPOVM
reset q[1];
cx q[0], q[1];
ry(-2.0) q[1];
c[1] = measure q[1];
