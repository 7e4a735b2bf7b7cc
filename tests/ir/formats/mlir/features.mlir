// One of everything in the generic form. "A quote in a comment.
#map = affine_map<(d0, d1) -> (d1, d0 floordiv 4)>
#set = affine_set<(d0) : (d0 - 1 >= 0, d0 <= 9)>
#maps = [#map, // A comment inside an attribute.
         #map]
!pair = tuple<i32, f32>
#early = loc("model.py":1:2)
"builtin.module"() <{sym_name = "outer"}> ({
  "func.func"() <{function_type = (i1, !pair) -> i32, sym_name = "a name"}> ({
  ^entry(%flag: i1 loc(#early), %pair: !pair loc("second")):
    %two:2 = "test.split"(%pair) {maps = #maps, set = #set, "odd \22key\22", url = "a://b #map"} : (!pair) -> (i32, f32) loc(#late)
    %x, %y = "test.other"(%two#1) <{nested = {list = [1, @a::@"b c"], f = (i32) -> ()}}> : (f32) -> (i32, i32) loc(fused<"why">[#early, "b"])
    "cf.cond_br"(%flag, %x)[^define, ^exit] <{operandSegmentSizes = array<i32: 1, 0, 1>}> : (i1, i32) -> () loc(unknown)
  ^use:  // Its operand is defined further down.
    "cf.br"(%later)[^exit] : (i32) -> () loc(callsite("f" at #early))
  ^define:
    %later = "arith.addi"(%two, %y#0) : (i32, i32) -> i32 loc("model.py":3:4 to :9)
    "test.siblings"() ({
      %same = "test.first"() : () -> tensor<2xi8> loc("name"(#early))
    }, {
      %same = "arith.constant"() <{value = dense<"0x0102"> : tensor<2xi8>}> : () -> tensor<2xi8> loc(unknown)
    }, {
    }, {
    ^empty:
    }) : () -> () loc("caf\C3\A9.py":5:6)
    %w = "arith.constant"() <{value = dense_resource<weights> : tensor<2xf32>}> : () -> tensor<2xf32> loc("a:1:2")
    "cf.br"()[^use] : () -> () loc(unknown)
  ^exit(%result: i32 loc(unknown)):
    "func.return"(%result) : (i32) -> () loc(unknown)
  }) : () -> () loc(#early)
}) : () -> () loc(unknown)
#late = loc("model.py":7:8)

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}
