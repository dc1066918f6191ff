#include "go_asm.h"
#include "textflag.h"

// LEAST is where a tile[uint32] keeps its least field, after its rows.
#define LEAST (const_side*const_side*4)

// RULE_OUT shifts into CX a bit for each of eight pivots, which is set if the way through it is at least Y8.
#define RULE_OUT(offset) \
	VMOVDQU   offset(SI), Y9;             \
	VPADDD    (LEAST+offset)(DX), Y9, Y9; \
	VPMAXUD   Y8, Y9, Y10;                \
	VPCMPEQD  Y9, Y10, Y10;               \
	VMOVMSKPS Y10, BX;                    \
	SHLQ      $8, CX;                     \
	ORQ       BX, CX

// RELAX lets eight cells of the row take the way through the pivot, whose delay fills Y8 and whose row is at BX.
#define RELAX(offset, cells) \
	VPADDD  offset(DX)(BX*1), Y8, Y9; \
	VPMINUD Y9, cells, cells

// func relaxAVX2(row, toPivots *[64]uint32, fromPivots *tile[uint32], most uint32) uint32
// The row stays in Y0 to Y7 while the pivots pass.
TEXT ·relaxAVX2(SB), NOSPLIT, $0-36
	MOVQ         row+0(FP), DI
	MOVQ         toPivots+8(FP), SI
	MOVQ         fromPivots+16(FP), DX
	MOVL         most+24(FP), AX
	VMOVD        AX, X8
	VPBROADCASTD X8, Y8
	RULE_OUT(224)
	RULE_OUT(192)
	RULE_OUT(160)
	RULE_OUT(128)
	RULE_OUT(96)
	RULE_OUT(64)
	RULE_OUT(32)
	RULE_OUT(0)
	XORQ $-1, CX
	JZ   done

	VMOVDQU 0(DI), Y0
	VMOVDQU 32(DI), Y1
	VMOVDQU 64(DI), Y2
	VMOVDQU 96(DI), Y3
	VMOVDQU 128(DI), Y4
	VMOVDQU 160(DI), Y5
	VMOVDQU 192(DI), Y6
	VMOVDQU 224(DI), Y7

pivot:
	TZCNTQ       CX, BX
	VPBROADCASTD (SI)(BX*4), Y8
	SHLQ         $8, BX
	RELAX(0, Y0)
	RELAX(32, Y1)
	RELAX(64, Y2)
	RELAX(96, Y3)
	RELAX(128, Y4)
	RELAX(160, Y5)
	RELAX(192, Y6)
	RELAX(224, Y7)
	LEAQ -1(CX), BX
	ANDQ BX, CX
	JNZ  pivot

	VMOVDQU Y0, 0(DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	VMOVDQU Y3, 96(DI)
	VMOVDQU Y4, 128(DI)
	VMOVDQU Y5, 160(DI)
	VMOVDQU Y6, 192(DI)
	VMOVDQU Y7, 224(DI)

	// The greatest of the 64 cells.
	VPMAXUD      Y1, Y0, Y0
	VPMAXUD      Y2, Y0, Y0
	VPMAXUD      Y3, Y0, Y0
	VPMAXUD      Y4, Y0, Y0
	VPMAXUD      Y5, Y0, Y0
	VPMAXUD      Y6, Y0, Y0
	VPMAXUD      Y7, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPMAXUD      X1, X0, X0
	VPSHUFD      $0x4e, X0, X1
	VPMAXUD      X1, X0, X0
	VPSHUFD      $0xb1, X0, X1
	VPMAXUD      X1, X0, X0
	VMOVD        X0, AX

done:
	MOVL AX, ret+32(FP)
	VZEROUPPER
	RET
