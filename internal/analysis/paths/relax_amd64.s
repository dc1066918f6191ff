#include "textflag.h"

// RELAX lets eight cells of the row take the way through the pivot, whose delay fills Y8.
#define RELAX(offset, cells) \
	VPADDD  offset(DX), Y8, Y9; \
	VPMINUD Y9, cells, cells

// func relaxAVX2(row, toPivots *[64]uint32, fromPivots *[64][64]uint32)
// The row stays in Y0 to Y7 while all 64 pivots pass.
TEXT ·relaxAVX2(SB), NOSPLIT, $0-24
	MOVQ row+0(FP), DI
	MOVQ toPivots+8(FP), SI
	MOVQ fromPivots+16(FP), DX
	VMOVDQU 0(DI), Y0
	VMOVDQU 32(DI), Y1
	VMOVDQU 64(DI), Y2
	VMOVDQU 96(DI), Y3
	VMOVDQU 128(DI), Y4
	VMOVDQU 160(DI), Y5
	VMOVDQU 192(DI), Y6
	VMOVDQU 224(DI), Y7
	XORQ CX, CX

pivot:
	VPBROADCASTD (SI)(CX*4), Y8
	RELAX(0, Y0)
	RELAX(32, Y1)
	RELAX(64, Y2)
	RELAX(96, Y3)
	RELAX(128, Y4)
	RELAX(160, Y5)
	RELAX(192, Y6)
	RELAX(224, Y7)
	ADDQ $256, DX
	INCQ CX
	CMPQ CX, $64
	JLT  pivot

	VMOVDQU Y0, 0(DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	VMOVDQU Y3, 96(DI)
	VMOVDQU Y4, 128(DI)
	VMOVDQU Y5, 160(DI)
	VMOVDQU Y6, 192(DI)
	VMOVDQU Y7, 224(DI)
	VZEROUPPER
	RET
