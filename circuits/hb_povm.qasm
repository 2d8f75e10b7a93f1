OPENQASM 3.0;
include "stdgates.inc";
bit[3] c;
qubit[6] q;
barrier q[0], q[1], q[2], q[3], q[4], q[5]; // HB-POVM
cx q[0], q[3];
cx q[1], q[4];
cx q[2], q[5];
ry(-3.761482191925223) q[3];
ry(-0.980294029274052) q[4];
ry(-0.9801424781769557) q[5];
cx q[4], q[5];
cx q[3], q[4];
ry(-4.599253580133889) q[5];
ry(-5.9735141613602165) q[4];
ry(-2.353304971691044) q[3];
c[0] = measure q[3];
c[1] = measure q[4];
c[2] = measure q[5];
