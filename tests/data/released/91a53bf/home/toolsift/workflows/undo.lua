--- Refund an order.
---@param order integer Its number
function undo(order)
  return shop.refund({ order = order }):await()
end
