--- Total the value of the shop's orders for each product, in cents.
---@readonly
---@param status? "open"|"shipped"|"refunded" Only orders in this state
function revenue(status)
  local totals, page = {}, 1
  repeat
    local orders = shop.list_orders({ status = status, page = page }):await()
    for _, order in ipairs(orders) do
      totals[order.sku] = (totals[order.sku] or 0) + order.total
    end
    page = page + 1
  until #orders == 0
  return totals
end
