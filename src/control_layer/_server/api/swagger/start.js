SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#api",
  validatorUrl: null,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  requestInterceptor(request) {
    request.headers["X-CSRF-Token"] = document.body.dataset.csrfToken;
    return request;
  },
});
