# Refunds 5% of an order for each day that it was late, from three days on and up to a quarter.
import pandas as pd

orders = pd.DataFrame(api.deliveries.list()["deliveries"])
orders["days_late"] = (pd.to_datetime(orders.arrived) - pd.to_datetime(orders.promised)).dt.days.clip(lower=0)

late = orders[orders.days_late >= 3]
late = late.assign(cents=late.paid * (5 * late.days_late).clip(upper=25) // 100)
for order in late.itertuples():
    api.orders.refund(order_id=order.order_id, cents=order.cents, reason=f"{order.days_late} days late")

result = {
    "refunded": late.cents.sum(),
    "mean_days_late": orders.groupby("carrier").days_late.mean().round(1),
}
