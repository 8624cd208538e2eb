// Takes 10% off every product. Run it with: proviso run sale.ts --plan
export default async function () {
  const products = await api.products.list({});
  for (const { sku, price } of products) {
    const cents = Math.round(Number(price) * 100 * 0.9);
    await api.products.set_price({ sku, price: (cents / 100).toFixed(2) });
  }
  return { repriced: products.length };
}
