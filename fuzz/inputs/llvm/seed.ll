%struct.Shape = type { i32, [3 x i16], ptr }

@table = internal constant [3 x i32] [i32 1, i32 5, i32 9], align 4
@tile = addrspace(1) global [16 x float] undef, align 32
@.str = private constant [8 x i8] c"sum %d\0A\00", align 1

define weak_odr void @kernel(ptr noundef %out, ptr byval(%struct.Shape) align 8 %shape, i32 %count) !dbg !2 {
entry:
  %local = alloca [8 x i32], align 16
  tail call void @__tt_kernel(), !dbg !3
  tail call void @__tt_cores(i64 -1, i64 0, i64 1), !dbg !3
  call void @llvm.memset.p0.i64(ptr align 16 dereferenceable(32) %local, i8 0, i64 32, i1 false)
  br label %loop

loop:                                             ; preds = %entry, %latch
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 7, %entry ], [ %added, %latch ]
  %index = urem i32 %i, 3
  %wide = zext nneg i32 %index to i64
  %at = getelementptr inbounds [3 x i32], ptr @table, i64 0, i64 %wide
  %value = load i32, ptr %at, align 4, !dbg !4
  switch i32 %index, label %latch [
    i32 1, label %keep
  ], !dbg !4

keep:
  %slot = getelementptr i32, ptr %local, i64 %wide
  store i32 %sum, ptr %slot, align 4
  %real = sitofp i32 %sum to float
  %scaled = fmul float %real, 0x3FB99999A0000000
  store float %scaled, ptr addrspace(1) getelementptr inbounds (i8, ptr addrspace(1) @tile, i64 4), align 4
  br label %latch

latch:
  %added = tail call i32 @helper(i32 %sum, i32 %value), !dbg !4
  %next = add nuw i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %done

done:
  store i32 %added, ptr %out, align 4, !dbg !3
  %printed = call i32 (ptr, ...) @printf(ptr @.str, i32 %added)
  call void @__tt_issue_barrier_all()
  ret void
}

define internal i32 @helper(i32 %a, i32 %b) {
entry:
  %larger = call i32 @llvm.smax.i32(i32 %b, i32 2)
  %sum = add i32 %a, %larger
  ret i32 %sum
}

declare void @__tt_kernel()

!1 = !DIFile(filename: "seed.asc", directory: ".")
!2 = distinct !DISubprogram(name: "kernel", scope: !1, file: !1, line: 3)
!3 = !DILocation(line: 4, column: 5, scope: !2)
!4 = !DILocation(line: 9, column: 7, scope: !2, inlinedAt: !3)
