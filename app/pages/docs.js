import { authorization, call, signIn, urlOf } from "./api.js";

await signIn();
SwaggerUIBundle({
  domNode: document.querySelector("main"),
  // The page has the token already, so the viewer need not ask for one.
  spec: { ...(await call("openapi.json")), security: [], servers: [{ url: urlOf("") }] },
  requestInterceptor: (sent) => ({ ...sent, headers: { ...sent.headers, ...authorization() } }),
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
});
