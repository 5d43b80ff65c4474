//! Assembler macros for the passes, which hold a whole butterfly in the FPU's registers.
//!
//! A point is named `a0` to `b7`, and its parts end in `r` and `i`. `butterfly` goes from the `a`s to
//! the `b`s. Two independent sums alternate, so that no instruction waits for the last one's result.

/// A routine of `RADIX` legs that lie `SPAN` points apart. It has `far` and `leap` to itself.
macro_rules! pass {
    (
        names: { $($name:ident: $register:ident),* $(,)? },
        constants: { $($constant:ident: $value:expr),* $(,)? },
        macros: [$($macro:ident),*],
        code: $code:expr $(,)?
    ) => {
        $crate::kernels::assembly::routine! {
            names: {
                $($name: $register,)* far: r12, leap: lr, root: r7,
                a0r: s0, a0i: s1, a1r: s2, a1i: s3, a2r: s4, a2i: s5, a3r: s6, a3i: s7,
                a4r: s8, a4i: s9, a5r: s10, a5i: s11, a6r: s12, a6i: s13, a7r: s14, a7i: s15,
                b0r: s16, b0i: s17, b1r: s18, b1i: s19, b2r: s20, b2i: s21, b3r: s22, b3i: s23,
                b4r: s24, b4i: s25, b5r: s26, b5i: s27, b6r: s28, b6i: s29, b7r: s30, b7i: s31,
                cos1: s26, cos2: s27, sin1: s28, sin2: s29,
            },
            constants: {
                $($constant: $value,)*
                RADIX: RADIX,
                STRIDE: 8 * SPAN,
                // Legs that the offset of a load reaches from one address.
                NEAR: 1016 / (8 * SPAN) + 1,
            },
            macros: [$($macro,)* both, scale, pair, across, four, butterfly, leg, legs, at, point],
            code: [$crate::kernels::dsp::instructions::enable_dsp!(), r"
            .fpu fpv4-sp-d16
            .macro both op, to, x, y
                \op\().f32 \to\()r, \x\()r, \y\()r
                \op\().f32 \to\()i, \x\()i, \y\()i
            .endm
            .macro scale to, x, factor
                vmul.f32 \to\()r, \x\()r, \factor
                vmul.f32 \to\()i, \x\()i, \factor
            .endm
            .macro pair sum, difference, x, y
                both vadd, \sum, \x, \y
                both vsub, \difference, \x, \y
            .endm
            @ x - iy, and x + iy
            .macro across minus, plus, x, y
                vadd.f32 \minus\()r, \x\()r, \y\()i
                vsub.f32 \minus\()i, \x\()i, \y\()r
                vsub.f32 \plus\()r, \x\()r, \y\()i
                vadd.f32 \plus\()i, \x\()i, \y\()r
            .endm
            .macro four y0, y1, y2, y3, x0, x1, x2, x3
                pair b4, b5, \x0, \x2
                pair b6, b7, \x1, \x3
                pair \y0, \y2, b4, b6
                across \y1, \y3, b5, b7
            .endm
            .macro butterfly
                .if {RADIX} == 2
                    pair b0, b1, a0, a1
                .elseif {RADIX} == 3
                    pair a3, a4, a1, a2
                    scale a5, a3, cos1
                    scale a6, a4, sin1
                    both vadd, a5, a5, a0
                    both vadd, b0, a0, a3
                    across b1, b2, a5, a6
                .elseif {RADIX} == 4
                    four b0, b1, b2, b3, a0, a1, a2, a3
                .elseif {RADIX} == 5
                    pair a5, a6, a1, a4
                    pair a7, a4, a2, a3
                    scale a1, a5, cos1
                    scale a2, a7, cos2
                    scale a3, a6, sin1
                    scale b0, a4, sin2
                    both vadd, a1, a1, a0
                    both vadd, a3, a3, b0
                    both vadd, a1, a1, a2
                    scale a2, a7, cos1
                    across b1, b4, a1, a3
                    scale a1, a5, cos2
                    scale a3, a6, sin2
                    scale b0, a4, sin1
                    both vadd, a1, a1, a0
                    both vsub, a3, a3, b0
                    both vadd, a1, a1, a2
                    both vadd, b0, a0, a5
                    across b2, b3, a1, a3
                    both vadd, b0, b0, a7
                .else
                    four a1, a3, a5, a7, a1, a3, a5, a7
                    four a0, a2, a4, a6, a0, a2, a4, a6
                    vmov b0r, root
                    vadd.f32 b1r, a3r, a3i
                    vsub.f32 b1i, a3i, a3r
                    vadd.f32 b2r, a7r, a7i
                    vsub.f32 b2i, a7i, a7r
                    scale a3, b1, b0r
                    scale a7, b2, b0r
                    pair b0, b4, a0, a1
                    pair b1, b5, a2, a3
                    across b2, b6, a4, a5
                    across b3, b7, a6, a7
                .endif
            .endm

            .macro at op, part, base, number, offset
                .if \number < {NEAR}
                    \op \part, [\base, #{STRIDE} * \number + \offset]
                .else
                    \op \part, [far, #{STRIDE} * (\number % {NEAR}) + \offset]
                .endif
            .endm
            .macro point op, name, base, number
                at \op, \name\()r, \base, \number, 0
                at \op, \name\()i, \base, \number, 4
            .endm
            @ Brings a leg within reach, if the one before it was.
            .macro leg base, number
                .if \number == {NEAR}
                    add far, \base, leap
                .elseif \number > {NEAR} && \number % {NEAR} == 0
                    add far, leap
                .endif
            .endm
            .macro legs op, bank, base, count
                .irp number, 0, 1, 2, 3, 4, 5, 6, 7
                    .if \number < \count
                        leg \base, \number
                        point \op, \bank\number, \base, \number
                    .endif
                .endr
            .endm

                push {{r4-r7, lr}}
                vpush {{s16-s31}}
                .if {RADIX} == 3
                    vmov.f32 cos1, #-0.5
                    ldr root, =0x3f5db3d7
                    vmov sin1, root
                .elseif {RADIX} == 5
                    ldr far, =0x3e9e377a
                    ldr root, =0xbf4f1bbd
                    vmov cos1, cos2, far, root
                    ldr far, =0x3f737871
                    ldr root, =0x3f167918
                    vmov sin1, sin2, far, root
                .elseif {RADIX} == 8
                    ldr root, =0x3f3504f3
                .endif
                ldr leap, ={STRIDE} * {NEAR}
                ", $code, "
                vpop {{s16-s31}}
                pop {{r4-r7, pc}}
                .ltorg"
            ],
        }
    };
}

pub(super) use pass;
